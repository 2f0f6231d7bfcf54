libvahana_la_SOURCES += \
	src/admin/stats.c
