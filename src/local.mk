include_HEADERS = include/mooshika.h include/vahana.h
pkgconfig_DATA = src/vahana.pc src/libmooshika.pc
