libvahana_la_SOURCES += \
	src/core/abort.c \
	src/core/alarm.c src/core/alarm.h \
	src/core/attempts.c src/core/attempts.h \
	src/core/binding.c src/core/binding.h \
	src/core/check_wait.c \
	src/core/clone.c \
	src/core/close.c src/core/close.h \
	src/core/collect.c src/core/collect.h \
	src/core/conn.c src/core/conn.h \
	src/core/connect.c \
	src/core/defaults.c src/core/defaults.h \
	src/core/deliver.c src/core/deliver.h \
	src/core/destroy.c \
	src/core/dial.c src/core/dial.h \
	src/core/drain.c src/core/drain.h \
	src/core/engine.c src/core/engine.h \
	src/core/events.c src/core/events.h \
	src/core/fill.c src/core/fill.h \
	src/core/handover.c src/core/handover.h \
	src/core/holds.c src/core/holds.h \
	src/core/hooks.h \
	src/core/init.c \
	src/core/keepalive.c src/core/keepalive.h \
	src/core/lineup.c src/core/lineup.h \
	src/core/listener.c src/core/listener.h \
	src/core/option.c \
	src/core/overdue.c src/core/overdue.h \
	src/core/pd.c src/core/pd.h \
	src/core/placement.c src/core/placement.h \
	src/core/pool.c src/core/pool.h \
	src/core/post.c src/core/post.h \
	src/core/private_data.c \
	src/core/probes.h \
	src/core/providers.c src/core/providers.h \
	src/core/query.c \
	src/core/region.c src/core/region.h \
	src/core/retire.h \
	src/core/rloc.c \
	src/core/setup.c src/core/setup.h \
	src/core/shared.c src/core/shared.h \
	src/core/source.c src/core/source.h \
	src/core/stats.c src/core/stats.h \
	src/core/threadless.c \
	src/core/transport.c src/core/transport.h \
	src/core/twin.c src/core/twin.h \
	src/core/uses.c src/core/uses.h \
	src/core/version.c \
	src/core/wait.c src/core/wait.h
