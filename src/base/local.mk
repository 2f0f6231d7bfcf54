libvahana_la_SOURCES += \
	src/base/acceptor.c src/base/acceptor.h \
	src/base/address.c src/base/address.h \
	src/base/bytes.h \
	src/base/cancel.c src/base/cancel.h \
	src/base/clock.h \
	src/base/copy.c src/base/copy.h \
	src/base/errands.c src/base/errands.h \
	src/base/error.c src/base/error.h \
	src/base/fork.c src/base/fork.h \
	src/base/futex.c src/base/futex.h \
	src/base/heap.c src/base/heap.h \
	src/base/list.h \
	src/base/lock.c src/base/lock.h \
	src/base/log.c src/base/log.h \
	src/base/loop.c src/base/loop.h \
	src/base/progress.h \
	src/base/spin.c src/base/spin.h \
	src/base/table.c src/base/table.h \
	src/base/threads.c src/base/threads.h \
	src/base/util.h \
	src/base/worker.c src/base/worker.h \
	src/base/workers.c
