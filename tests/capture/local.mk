# The reader of capture files, without the tools around it.
if HAVE_PCAP
check_PROGRAMS += tests/bin/capture-dump
TESTS += tests/capture/samples.sh
endif
EXTRA_DIST += tests/capture/samples.sh tests/capture/samples

tests_bin_capture_dump_SOURCES = tests/capture/dump.c
tests_bin_capture_dump_CPPFLAGS = $(CAPTURE_CPPFLAGS)
tests_bin_capture_dump_LDADD = $(CAPTURE_LIBS)
tests_bin_capture_dump_LDFLAGS = -no-install
