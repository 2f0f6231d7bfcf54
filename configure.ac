AC_PREREQ([2.69])
AC_INIT([vahana], [0.1.0])
AC_CONFIG_SRCDIR([include/vahana.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects -Wall])
AM_SILENT_RULES([yes])
AC_REQUIRE_AUX_FILE([tap-driver.sh])

AC_PROG_CC
AM_PROG_AR
AC_PROG_LN_S
# libibverbs finds no drivers in a static program.
LT_INIT([disable-static])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([install pkg-config, and run autogen.sh again])])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

VAHANA_LIBRARY([IBVERBS], [ibverbs], [infiniband/verbs.h], [ibv_get_device_list],
	[AC_MSG_ERROR([libibverbs is missing: install libibverbs-dev (Debian) or rdma-core-devel (RPM)])])
VAHANA_LIBRARY([RDMACM], [rdmacm], [rdma/rdma_cma.h], [rdma_create_id],
	[AC_MSG_ERROR([librdmacm is missing: install librdmacm-dev (Debian) or rdma-core-devel (RPM)])])

# There may be no .pc file to give the version, so this asks for the newest call that is used.
AC_MSG_CHECKING([for rdma-core 32 or later])
vahana_cppflags=$CPPFLAGS vahana_libs=$LIBS
CPPFLAGS="$CPPFLAGS $IBVERBS_CFLAGS" LIBS="$IBVERBS_LIBS $LIBS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <infiniband/verbs.h>]],
	[[struct ibv_gid_entry entry; return ibv_query_gid_ex(0, 1, 0, &entry, 0);]])],
	[AC_MSG_RESULT([yes])],
	[AC_MSG_RESULT([no])
	AC_MSG_ERROR([rdma-core 32 or later is needed: this libibverbs has no ibv_query_gid_ex()])])
CPPFLAGS=$vahana_cppflags LIBS=$vahana_libs

# Before glibc 2.34, this part of the C library is a file of its own.
AC_SEARCH_LIBS([dlopen], [dl])

have_pcap=yes
VAHANA_LIBRARY([PCAP], [pcap], [pcap/pcap.h], [pcap_open_dead], [
	have_pcap=no
	AC_MSG_WARN([rdump, rmitm and rreplay will not be built: install libpcap-dev (Debian) or libpcap-devel (RPM)])
])
VAHANA_LIBRARY([ARCHIVE], [archive], [archive.h], [archive_read_new], [
	have_pcap=no
	AC_MSG_WARN([rdump, rmitm and rreplay will not be built: install libarchive-dev (Debian) or libarchive-devel (RPM)])
])
AM_CONDITIONAL([HAVE_PCAP], [test "$have_pcap" = yes])

have_mnl=yes
VAHANA_LIBRARY([MNL], [mnl], [libmnl/libmnl.h], [mnl_socket_open], [
	have_mnl=no
	AC_MSG_WARN([rlink will not be built: install libmnl-dev (Debian) or libmnl-devel (RPM)])
])
AM_CONDITIONAL([HAVE_MNL], [test "$have_mnl" = yes])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [
	have_cmocka=no
	AC_MSG_WARN([make check will skip the C suites: install libcmocka-dev (Debian) or libcmocka-devel (RPM)])
])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

PKG_CHECK_MODULES([LIBUV], [libuv], [have_libuv=yes], [
	have_libuv=no
	AC_MSG_WARN([make check will skip the libuv example: install libuv1-dev (Debian) or libuv-devel (RPM)])
])
AM_CONDITIONAL([HAVE_LIBUV], [test "$have_libuv" = yes])

m4_foreach_w([flag], [-Wall -Wextra -Wno-unused-parameter -Wshadow -Wformat=2 -Wundef
	-Wstrict-prototypes -Wmissing-prototypes -Wpointer-arith -Wvla], [VAHANA_CFLAG(flag)])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])
AC_SUBST([WARN_CFLAGS])

AC_ARG_ENABLE([assertions], [AS_HELP_STRING([--enable-assertions],
	[have the library check its own locking and state changes, at a cost in speed])])
AS_IF([test "$enable_assertions" = yes], [ASSERTION_CPPFLAGS=-DVAHANA_ASSERTIONS])
AC_SUBST([ASSERTION_CPPFLAGS])

# These two are for the CMake package.
AS_IF([test "$enable_shared" = yes], [LIBRARY_TYPE=SHARED], [LIBRARY_TYPE=STATIC])
AC_SUBST([LIBRARY_TYPE])
AC_COMPUTE_INT([POINTER_SIZE], [sizeof(void *)])
AC_SUBST([POINTER_SIZE])

AC_CONFIG_FILES([Makefile pkgconfig/vahana.pc pkgconfig/libmooshika.pc
	cmake/VahanaConfig.cmake cmake/VahanaConfigVersion.cmake])
AC_OUTPUT
