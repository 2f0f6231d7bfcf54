#!/bin/bash
# Run a command on the model card, in a network namespace where the card has an interface.
#
# usage: with-card.sh PROFILE COMMAND [ARGUMENT...]
# $VAHANA_BUILDDIR is the build that has the model.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
export VAHANA_TEST_CARD=$1 VAHANA_PROVIDER=verbs
export VAHANA_TEST_ADDR=192.0.2.1 VAHANA_TEST_ADDR6=2001:db8::1
# ASan wants to be the first library, though it works as well behind this one.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0
# The card's thread never ends, and its cache of freed blocks would look like a leak. The null profile
# is for measuring, so it leaves malloc() as fast as programs find it.
[[ $1 == null ]] || export GLIBC_TUNABLES=glibc.malloc.tcache_count=0
shift

export VAHANA_ISOLATE_SETUP='
	ip link add card0 up type veth peer name card1
	ip link set card1 up
	ip address add 192.0.2.1/24 dev card0
	ip address add 192.0.2.2/24 dev card0
	[ ! -e /proc/net/if_inet6 ] || ip address add 2001:db8::1/64 dev card0 nodad'
if ! "$here/../harness/isolate.sh" true 2>/dev/null; then
	echo '1..0 # SKIP the model card needs a network namespace with a veth interface'
	exit
fi
exec "$here/../harness/isolate.sh" env -u VAHANA_ISOLATE_SETUP \
	LD_PRELOAD="$VAHANA_BUILDDIR/tests/card/.libs/libcard.so ${LD_PRELOAD:-}" "$@"
