libvahana_la_SOURCES += \
	src/admin/init.c \
	src/admin/stats.c
