libvahana_la_SOURCES += \
	src/soft/batch.c src/soft/batch.h \
	src/soft/close.c \
	src/soft/connect.c src/soft/connect.h \
	src/soft/deadline.c \
	src/soft/fault.c \
	src/soft/handshake.c \
	src/soft/inbound.c \
	src/soft/iov.h \
	src/soft/keys.c src/soft/keys.h \
	src/soft/link.c \
	src/soft/listen.c \
	src/soft/outbound.c \
	src/soft/place.c \
	src/soft/poll.c \
	src/soft/provider.c \
	src/soft/respond.c \
	src/soft/rings.c \
	src/soft/rx.c \
	src/soft/scout.c src/soft/scout.h \
	src/soft/serve.c \
	src/soft/short.c \
	src/soft/shortcut.c \
	src/soft/soft.h \
	src/soft/terminate.c \
	src/soft/trust.c src/soft/trust.h \
	src/soft/turn.c \
	src/soft/tx.c \
	src/soft/window.h
