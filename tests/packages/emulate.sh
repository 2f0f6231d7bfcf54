#!/bin/bash
# Run a command for which the kernel hands arm64 programs to qemu-user, however they are started.
# The status is not 0 if that cannot be arranged, so "emulate.sh true" asks whether it works.
#
# usage: emulate.sh COMMAND [ARGUMENT...]
#
# Since Linux 6.7 a user namespace can have handlers of its own, and before that it may not mount
# binfmt_misc, so those of the system are never touched. The command runs as an ordinary user.

# A 64-bit little-endian ELF file for machine 183, be it an executable or position-independent.
magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'

export VAHANA_TEST_EMULATED=1
# shellcheck disable=SC2016 # the inner shell expands it
exec unshare --user --map-root-user --mount sh -c '
	mount -t binfmt_misc none /proc/sys/fs/binfmt_misc &&
	printf %s "$0" >/proc/sys/fs/binfmt_misc/register &&
	exec unshare --map-user=1000 --map-group=1000 "$@"' \
	":arm64:M::$magic:$mask:$(command -v qemu-aarch64):" "$@"
