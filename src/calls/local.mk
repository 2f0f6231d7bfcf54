libvahana_la_SOURCES += \
	src/calls/bounce.c src/calls/bounce.h \
	src/calls/channel.c src/calls/channel.h \
	src/calls/endpoint.c src/calls/endpoint.h \
	src/calls/greeting.c src/calls/greeting.h \
	src/calls/light.c src/calls/light.h \
	src/calls/memory.c src/calls/memory.h \
	src/calls/payload.c src/calls/payload.h \
	src/calls/piece.c src/calls/piece.h \
	src/calls/wire.h \
	src/calls/client/call.c \
	src/calls/client/client.c src/calls/client/client.h \
	src/calls/client/dial.c \
	src/calls/client/grant.c \
	src/calls/client/session.c \
	src/calls/server/outbox.c \
	src/calls/server/peer.c \
	src/calls/server/request.c \
	src/calls/server/server.c src/calls/server/server.h \
	src/calls/server/timer.c \
	src/calls/server/transfer.c
