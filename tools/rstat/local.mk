bin_PROGRAMS += bin/rstat
dist_man_MANS += docs/man/rstat.1
bin_rstat_CPPFLAGS = $(ADMIN_CPPFLAGS)
bin_rstat_LDADD = tools/libadmin.la $(TOOL_LIBS)
bin_rstat_SOURCES = \
	tools/rstat/main.c \
	tools/rstat/json.c tools/rstat/listing.c tools/rstat/metrics.c tools/rstat/top.c \
	tools/rstat/views.h \
	tools/rstat/account.c tools/rstat/account.h \
	tools/rstat/cells.c tools/rstat/cells.h \
	tools/rstat/options.c tools/rstat/options.h \
	tools/rstat/rates.c tools/rstat/rates.h \
	tools/rstat/report.c tools/rstat/report.h \
	tools/rstat/survey.c tools/rstat/survey.h \
	tools/rstat/table.c tools/rstat/table.h \
	tools/rstat/words.c tools/rstat/words.h
