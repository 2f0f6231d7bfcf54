libvahana_la_SOURCES += \
	src/admin/foreign.c src/admin/foreign.h \
	src/admin/init.c \
	src/admin/stats.c \
	src/admin/wire.h
