if HAVE_PCAP
bin_PROGRAMS += bin/rreplay
dist_man_MANS += docs/man/rreplay.1
endif
bin_rreplay_CPPFLAGS = $(CAPTURE_CPPFLAGS)
bin_rreplay_LDADD = $(CAPTURE_LIBS)
bin_rreplay_SOURCES = \
	tools/rreplay/main.c \
	tools/rreplay/link.c tools/rreplay/link.h \
	tools/rreplay/options.c tools/rreplay/options.h \
	tools/rreplay/play.c tools/rreplay/play.h \
	tools/rreplay/survey.c tools/rreplay/survey.h
