libvahana_la_SOURCES += \
	src/provider/carrier.h \
	src/provider/hand.c src/provider/hand.h \
	src/provider/link.c src/provider/link.h \
	src/provider/privport.c src/provider/privport.h \
	src/provider/provider.c src/provider/provider.h \
	src/provider/queue.c src/provider/queue.h \
	src/provider/srq.c src/provider/srq.h \
	src/provider/status.c \
	src/provider/tap.h
