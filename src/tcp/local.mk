libvahana_la_SOURCES += \
	src/tcp/address.c \
	src/tcp/close.c src/tcp/close.h \
	src/tcp/keepalive.c \
	src/tcp/linger.c src/tcp/linger.h \
	src/tcp/share.h \
	src/tcp/socket.c \
	src/tcp/tcp.h
