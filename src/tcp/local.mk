libvahana_la_SOURCES += \
	src/tcp/address.c \
	src/tcp/keepalive.c \
	src/tcp/socket.c \
	src/tcp/tcp.h
