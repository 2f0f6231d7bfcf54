if HAVE_CMOCKA
check_PROGRAMS += tests/bin/contract
TESTS += tests/bin/contract
GUEST_TESTS += tests/bin/contract
endif

tests_bin_contract_SOURCES = \
	tests/contract/01-once.c \
	tests/contract/02-messages.c \
	tests/contract/03-order.c \
	tests/contract/04-threads.c \
	tests/contract/05-full.c \
	tests/contract/07-start.c \
	tests/contract/08-end.c \
	tests/contract/09-destroy.c \
	tests/contract/10-shared.c \
	tests/contract/11-memory.c \
	tests/contract/12-guest.c \
	tests/contract/api.c \
	tests/contract/child.c \
	tests/contract/harness.c \
	tests/contract/harness.h \
	tests/contract/main.c
tests_bin_contract_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_bin_contract_LDADD = libvahana.la $(CMOCKA_LIBS) $(IBVERBS_LIBS)
tests_bin_contract_LDFLAGS = -no-install
