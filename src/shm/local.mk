SHM_SOURCES = \
	src/shm/bell.c \
	src/shm/bulk.c src/shm/bulk.h \
	src/shm/layout.h \
	src/shm/mailbox.c src/shm/mailbox.h \
	src/shm/memory.c src/shm/memory.h \
	src/shm/reader.c \
	src/shm/ring.c src/shm/ring.h \
	src/shm/tuner.c src/shm/tuner.h \
	src/shm/vector.h \
	src/shm/writer.c
libvahana_la_SOURCES += $(SHM_SOURCES)
