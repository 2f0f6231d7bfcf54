# The model card. With -rpath, libtool makes a shared library of it, which is never installed.
check_LTLIBRARIES += tests/card/libcard.la
tests_card_libcard_la_SOURCES = \
	tests/card/address.c \
	tests/card/card.c \
	tests/card/card.h \
	tests/card/connect.c \
	tests/card/control.c \
	tests/card/control.h \
	tests/card/cq.c \
	tests/card/device.c \
	tests/card/id.c \
	tests/card/mailbox.c \
	tests/card/memory.c \
	tests/card/null.c \
	tests/card/post.c \
	tests/card/profiles.c \
	tests/card/profiles.h \
	tests/card/qp.c \
	tests/card/requester.c \
	tests/card/responder.c \
	tests/card/state.c \
	tests/card/thread.c \
	tests/card/wire.c
tests_card_libcard_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
tests_card_libcard_la_LDFLAGS = -module -shared -avoid-version -rpath /nowhere
EXTRA_DIST += tests/card/with-card.sh

CARD_RUNS = $(CARD_TESTS:=@mlx5) $(CARD_TESTS:=@irdma) $(CARD_TESTS:=@bnxt_re) \
	$(CARD_TESTS:=@cxgb4) $(CARD_TESTS:=@qedr)
