#!/bin/bash
# Run a command in a network namespace of its own, which has nothing but a loopback interface.
# The status is not 0 if this user may not make one, so "isolate.sh true" asks whether it works.
#
# usage: isolate.sh COMMAND [ARGUMENT...]
# $VAHANA_ISOLATE_SETUP may hold shell commands that prepare the namespace further.

# shellcheck disable=SC2016 # the inner shell expands it
bring_up='PATH=$PATH:/usr/sbin:/sbin sh -ec "ip link set lo up; $VAHANA_ISOLATE_SETUP" && exec "$@"'

if ((EUID == 0)) && unshare --net true 2>/dev/null; then
	exec unshare --net sh -c "$bring_up" sh "$@"
fi
# Other users need a user namespace for it. They keep their identity there, and give up its
# capabilities once the interface is up, so that a suite has the same rights as it has outside.
exec unshare --map-current-user --keep-caps --net sh -c "$bring_up" sh \
	setpriv --inh-caps=-all --ambient-caps=-all "$@"
