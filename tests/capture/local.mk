# The reader of capture files, without the tools around it.
READER_SUITES = tests/bin/capture-files tests/bin/capture-tcp tests/bin/capture-rdma
if HAVE_PCAP
check_PROGRAMS += tests/bin/capture-dump
TESTS += tests/capture/samples.sh
if HAVE_CMOCKA
check_PROGRAMS += $(READER_SUITES)
TESTS += $(READER_SUITES)
endif
endif
EXTRA_DIST += tests/capture/samples.sh tests/capture/samples

tests_bin_capture_dump_SOURCES = tests/capture/dump.c
tests_bin_capture_dump_CPPFLAGS = $(CAPTURE_CPPFLAGS)
tests_bin_capture_dump_LDADD = $(CAPTURE_LIBS)
tests_bin_capture_dump_LDFLAGS = -no-install

CRAFT_SOURCES = tests/capture/craft.c tests/capture/craft.h

tests_bin_capture_files_SOURCES = tests/capture/files.c $(CRAFT_SOURCES)
tests_bin_capture_files_CPPFLAGS = $(CAPTURE_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_bin_capture_files_LDADD = $(CAPTURE_LIBS) $(CMOCKA_LIBS)
tests_bin_capture_files_LDFLAGS = -no-install

tests_bin_capture_tcp_SOURCES = tests/capture/tcp.c $(CRAFT_SOURCES)
tests_bin_capture_tcp_CPPFLAGS = $(CAPTURE_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_bin_capture_tcp_LDADD = $(CAPTURE_LIBS) $(CMOCKA_LIBS)
tests_bin_capture_tcp_LDFLAGS = -no-install

tests_bin_capture_rdma_SOURCES = tests/capture/rdma.c $(CRAFT_SOURCES)
tests_bin_capture_rdma_CPPFLAGS = $(CAPTURE_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_bin_capture_rdma_LDADD = $(CAPTURE_LIBS) $(CMOCKA_LIBS)
tests_bin_capture_rdma_LDFLAGS = -no-install
