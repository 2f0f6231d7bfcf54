if HAVE_PCAP
bin_PROGRAMS += bin/rdump
dist_man_MANS += docs/man/rdump.1
endif
bin_rdump_CPPFLAGS = $(CAPTURE_CPPFLAGS)
bin_rdump_LDADD = tools/libadmin.la $(CAPTURE_LIBS)
bin_rdump_SOURCES = \
	tools/rdump/main.c \
	tools/rdump/attach.c tools/rdump/attach.h \
	tools/rdump/options.c tools/rdump/options.h \
	tools/rdump/ring.c tools/rdump/ring.h \
	tools/rdump/scribe.c tools/rdump/scribe.h
