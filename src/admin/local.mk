libvahana_la_SOURCES += \
	src/admin/ages.c src/admin/ages.h \
	src/admin/directory.c src/admin/directory.h \
	src/admin/entry.c src/admin/entry.h \
	src/admin/foreign.c src/admin/foreign.h \
	src/admin/hooks.c src/admin/hooks.h \
	src/admin/init.c \
	src/admin/journal.c src/admin/journal.h \
	src/admin/readers.c src/admin/readers.h \
	src/admin/recording.c src/admin/recording.h \
	src/admin/report.c src/admin/report.h \
	src/admin/roster.c src/admin/roster.h \
	src/admin/server.c src/admin/server.h \
	src/admin/stats.c src/admin/stats.h \
	src/admin/tap.c src/admin/tap.h \
	src/admin/totals.c \
	src/admin/transcript.c src/admin/transcript.h \
	src/admin/wire.h
