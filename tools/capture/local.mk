# The reader and the writer of capture files.
if HAVE_PCAP
noinst_LTLIBRARIES += tools/libcapture.la
endif

# The reader's headers use the library's lists and its iWARP codec.
CAPTURE_CPPFLAGS = $(TOOL_CPPFLAGS) -I$(top_srcdir)/src $(PCAP_CFLAGS) $(ARCHIVE_CFLAGS)
CAPTURE_LIBS = tools/libcapture.la $(TOOL_LIBS) $(PCAP_LIBS) $(ARCHIVE_LIBS) -lm
tools_libcapture_la_CPPFLAGS = $(CAPTURE_CPPFLAGS)
tools_libcapture_la_SOURCES = \
	$(CODEC_SOURCES) \
	tools/capture/controls.c tools/capture/controls.h \
	tools/capture/findings.c tools/capture/findings.h \
	tools/capture/forge.c tools/capture/forge.h \
	tools/capture/frames.c tools/capture/frames.h \
	tools/capture/layout.h \
	tools/capture/libpcap.h \
	tools/capture/ninep.c tools/capture/ninep.h \
	tools/capture/options.h \
	tools/capture/reader.c tools/capture/reader.h \
	tools/capture/segments.c tools/capture/segments.h \
	tools/capture/sink.c tools/capture/sink.h \
	tools/capture/span.h \
	tools/capture/writer.c tools/capture/writer.h \
	tools/capture/file/erf.c \
	tools/capture/file/format.h \
	tools/capture/file/input.c tools/capture/file/input.h \
	tools/capture/file/pcap.c \
	tools/capture/file/pcapng.c \
	tools/capture/file/source.c tools/capture/file/source.h \
	tools/capture/flow/assembly.c tools/capture/flow/assembly.h \
	tools/capture/flow/conversation.c tools/capture/flow/conversation.h \
	tools/capture/flow/flow.c tools/capture/flow/flow.h \
	tools/capture/flow/held.c tools/capture/flow/held.h \
	tools/capture/ib/cm.c \
	tools/capture/ib/connection.h \
	tools/capture/ib/headers.c tools/capture/ib/headers.h \
	tools/capture/ib/ib.c tools/capture/ib/ib.h \
	tools/capture/ib/operations.c \
	tools/capture/ib/pairing.c tools/capture/ib/pairing.h \
	tools/capture/ib/sequence.c \
	tools/capture/packet/fragments.c tools/capture/packet/fragments.h \
	tools/capture/packet/infiniband.c \
	tools/capture/packet/ip.c \
	tools/capture/packet/layers.h \
	tools/capture/packet/link.c \
	tools/capture/packet/packet.c tools/capture/packet/packet.h \
	tools/capture/packet/tunnel.c \
	tools/capture/tcp/detect.c \
	tools/capture/tcp/framing.c tools/capture/tcp/framing.h \
	tools/capture/tcp/iwarp.c tools/capture/tcp/iwarp.h \
	tools/capture/tcp/markers.c \
	tools/capture/tcp/mooshika.c \
	tools/capture/tcp/rdmap.c \
	tools/capture/tcp/stream.c tools/capture/tcp/stream.h \
	tools/capture/tcp/tcp.c tools/capture/tcp/tcp.h
