# Built for the suites only. People use examples/Makefile, against the installed library.
EXTRA_DIST += examples/Makefile examples/README.md

check_PROGRAMS += tests/bin/example-echo
tests_bin_example_echo_SOURCES = examples/echo.c examples/common.h
tests_bin_example_echo_LDADD = libvahana.la
tests_bin_example_echo_LDFLAGS = -no-install

check_PROGRAMS += tests/bin/example-read-write
tests_bin_example_read_write_SOURCES = examples/read-write.c examples/common.h
tests_bin_example_read_write_LDADD = libvahana.la
tests_bin_example_read_write_LDFLAGS = -no-install

check_PROGRAMS += tests/bin/example-9p-gateway
tests_bin_example_9p_gateway_SOURCES = examples/9p-gateway.c examples/common.h
tests_bin_example_9p_gateway_LDADD = libvahana.la
tests_bin_example_9p_gateway_LDFLAGS = -no-install

check_PROGRAMS += tests/bin/example-append-log
tests_bin_example_append_log_SOURCES = examples/append-log.c examples/common.h
tests_bin_example_append_log_LDADD = libvahana.la
tests_bin_example_append_log_LDFLAGS = -no-install

check_PROGRAMS += tests/bin/example-object-store
tests_bin_example_object_store_SOURCES = examples/object-store.c examples/common.h
tests_bin_example_object_store_LDADD = libvahana.la
tests_bin_example_object_store_LDFLAGS = -no-install

if HAVE_LIBUV
check_PROGRAMS += tests/bin/example-uv-echo
tests_bin_example_uv_echo_SOURCES = examples/uv-echo.c examples/common.h
tests_bin_example_uv_echo_CPPFLAGS = $(AM_CPPFLAGS) $(LIBUV_CFLAGS)
tests_bin_example_uv_echo_LDADD = libvahana.la $(LIBUV_LIBS)
tests_bin_example_uv_echo_LDFLAGS = -no-install
endif
