# The reader and the writer of capture files.
if HAVE_PCAP
noinst_LTLIBRARIES += tools/libcapture.la
endif

CAPTURE_CPPFLAGS = $(TOOL_CPPFLAGS) $(PCAP_CFLAGS)
CAPTURE_LIBS = tools/libcapture.la $(TOOL_LIBS) $(PCAP_LIBS)
include tools/capture/reader.mk
tools_libcapture_la_CPPFLAGS = $(CAPTURE_CPPFLAGS) -I$(top_srcdir)/src
tools_libcapture_la_SOURCES = \
	$(CODEC_SOURCES) \
	$(READER_SOURCES) \
	tools/capture/layout.h \
	tools/capture/forge.c tools/capture/forge.h \
	tools/capture/sink.c tools/capture/sink.h \
	tools/capture/writer.c tools/capture/writer.h
