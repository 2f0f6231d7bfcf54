# The reader of capture files, without the tools around it.
READER_SUITES = tests/bin/capture-files tests/bin/capture-tcp tests/bin/capture-rdma \
	tests/bin/capture-cuts
if HAVE_PCAP
check_PROGRAMS += tests/bin/capture-dump
TESTS += tests/capture/samples.sh tests/capture/forms.sh
if HAVE_CMOCKA
check_PROGRAMS += $(READER_SUITES)
TESTS += $(READER_SUITES)
endif
endif
EXTRA_DIST += tests/capture/samples.sh tests/capture/samples tests/capture/forms.sh \
	tests/capture/forms.py tests/capture/packets.py tests/capture/scenes.py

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

tests_bin_capture_cuts_SOURCES = tests/capture/cuts.c
tests_bin_capture_cuts_CPPFLAGS = $(CAPTURE_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_bin_capture_cuts_LDADD = $(CAPTURE_LIBS) $(CMOCKA_LIBS)
tests_bin_capture_cuts_LDFLAGS = -no-install

# rreplay on conversations that scenes.py makes up, and against real programs.
REPLAY_SUITES = tests/tools/rreplay-memory.sh tests/tools/rreplay-verdict.sh
if HAVE_PCAP
TESTS += $(REPLAY_SUITES)
GUEST_TESTS += $(REPLAY_SUITES)
endif
EXTRA_DIST += $(REPLAY_SUITES) tests/tools/rreplay-lib.sh
