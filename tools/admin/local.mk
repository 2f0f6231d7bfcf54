noinst_LTLIBRARIES += tools/libadmin.la

# The tools share the layouts of the admin socket with the library.
ADMIN_CPPFLAGS = $(TOOL_CPPFLAGS) -I$(top_srcdir)/src
tools_libadmin_la_CPPFLAGS = $(ADMIN_CPPFLAGS)
tools_libadmin_la_SOURCES = tools/admin/client.c tools/admin/client.h
