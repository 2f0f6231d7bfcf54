# The capture tools and some tests compile these too, since the library exports none of it.
CODEC_SOURCES = \
	src/iwarp/codec.c src/iwarp/codec.h \
	src/iwarp/crc32c.c src/iwarp/crc32c_cpu.h
libvahana_la_SOURCES += $(CODEC_SOURCES)
