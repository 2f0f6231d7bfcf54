READER_SOURCES = \
	tools/capture/reader.c tools/capture/reader.h tools/capture/reading.h \
	tools/capture/reorder.c tools/capture/reorder.h \
	tools/capture/conversation.c \
	tools/capture/flow.c tools/capture/flow.h \
	tools/capture/framing.c \
	tools/capture/iwarp.c \
	tools/capture/libpcap.h \
	tools/capture/mooshika.c \
	tools/capture/packet.c tools/capture/packet.h \
	tools/capture/roce.c \
	tools/capture/stream.c
