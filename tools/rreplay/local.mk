if HAVE_PCAP
bin_PROGRAMS += bin/rreplay
dist_man_MANS += docs/man/rreplay.1
endif
bin_rreplay_CPPFLAGS = $(CAPTURE_CPPFLAGS)
bin_rreplay_LDADD = $(CAPTURE_LIBS)
bin_rreplay_SOURCES = \
	tools/rreplay/expect.c \
	tools/rreplay/link.c tools/rreplay/link.h \
	tools/rreplay/listing.c tools/rreplay/listing.h \
	tools/rreplay/main.c \
	tools/rreplay/mask.c tools/rreplay/mask.h \
	tools/rreplay/options.c tools/rreplay/options.h \
	tools/rreplay/pace.h \
	tools/rreplay/part.c tools/rreplay/part.h \
	tools/rreplay/play.c tools/rreplay/play.h \
	tools/rreplay/player.c tools/rreplay/player.h \
	tools/rreplay/script.c tools/rreplay/script.h \
	tools/rreplay/survey.c tools/rreplay/survey.h \
	tools/rreplay/tags.c tools/rreplay/tags.h \
	tools/rreplay/tally.c tools/rreplay/tally.h \
	tools/rreplay/verdict.c tools/rreplay/verdict.h \
	tools/rreplay/writes.c \
	tools/rreplay/memory/arena.c \
	tools/rreplay/memory/live.c tools/rreplay/memory/live.h \
	tools/rreplay/memory/plan.c tools/rreplay/memory/plan.h \
	tools/rreplay/memory/regions.c \
	tools/rreplay/memory/schedule.c \
	tools/rreplay/memory/sightings.c tools/rreplay/memory/sightings.h
