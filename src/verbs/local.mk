libvahana_la_SOURCES += \
	src/verbs/cm.c \
	src/verbs/cq.c \
	src/verbs/diagnose.c \
	src/verbs/diagnose.h \
	src/verbs/id.c \
	src/verbs/interface.c \
	src/verbs/interface.h \
	src/verbs/listen.c \
	src/verbs/netwatch.c \
	src/verbs/netwatch.h \
	src/verbs/poll.c \
	src/verbs/ports.c \
	src/verbs/ports.h \
	src/verbs/post.c \
	src/verbs/probe.c \
	src/verbs/provider.c \
	src/verbs/qp.c \
	src/verbs/refusal.c \
	src/verbs/resolve.c \
	src/verbs/retry.c \
	src/verbs/scout.c \
	src/verbs/srq.c \
	src/verbs/verbs.h
