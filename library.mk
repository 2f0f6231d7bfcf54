# The library. Each folder of src/ adds its own files, from the lowest layer up.
include_HEADERS = include/mooshika.h include/vahana.h include/vahana-calls.h
pkgconfig_DATA = pkgconfig/vahana.pc pkgconfig/libmooshika.pc
cmakedir = $(libdir)/cmake/Vahana
cmake_DATA = cmake/VahanaConfig.cmake cmake/VahanaConfigVersion.cmake

lib_LTLIBRARIES = libvahana.la
libvahana_la_SOURCES =
include src/base/local.mk
include src/iwarp/local.mk
include src/provider/local.mk
include src/tcp/local.mk
include src/shm/local.mk
include src/soft/local.mk
include src/verbs/local.mk
include src/core/local.mk
include src/admin/local.mk
include src/calls/local.mk

libvahana_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/src $(ASSERTION_CPPFLAGS)
# Packing two fields of a request into a vector takes more instructions than it saves.
libvahana_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -fno-tree-slp-vectorize
libvahana_la_LIBADD = $(RDMACM_LIBS) $(IBVERBS_LIBS)
# A thread of src/tcp/linger.c may outlast the last transport, so dlclose() must leave the code.
# Binding a symbol at its first call would take kilobytes of a caller's stack, at its deepest.
libvahana_la_LDFLAGS = -version-info 1:0:1 -no-undefined -Wl,-z,nodelete -Wl,-z,now \
	-Wl,--version-script=$(top_srcdir)/abi/vahana.map
EXTRA_libvahana_la_DEPENDENCIES = abi/vahana.map
EXTRA_DIST += abi

abi-baseline: libvahana.la
	abidw --no-corpus-path --no-comp-dir-path --no-show-locs --short-locs \
		--exported-interfaces-only --headers-dir $(srcdir)/include --drop-private-types \
		--out-file $(srcdir)/abi/libvahana.abi .libs/libvahana.so

.PHONY: abi-baseline

# For programs that link with plain -lmooshika.
install-exec-hook:
	cd '$(DESTDIR)$(libdir)' && rm -f libmooshika.so && \
		{ test ! -e libvahana.so || $(LN_S) libvahana.so libmooshika.so; }

UNINSTALL_HOOKS += uninstall-mooshika
uninstall-mooshika:
	rm -f '$(DESTDIR)$(libdir)/libmooshika.so'
