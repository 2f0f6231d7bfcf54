#!/bin/bash
# ssh and rsync through rcat, with servers and keys of the suite's own.

# shellcheck source=tests/examples/lib.sh
. "$(dirname "$0")/../examples/lib.sh"

set_up_ssh() {
	need ssh
	need sshd
	[[ $(getent passwd $EUID) == *sh && $(getent shadow "$(id -un)") != *:!* ]] ||
		skip "sshd would refuse this user, who has no shell or is locked"
	# Root's sshd needs this empty directory, which the system's service would make.
	((EUID)) || mkdir -p /run/sshd
	ssh-keygen -q -t ed25519 -N '' -f key
	echo "test $(<key.pub)" >known_hosts
	cat >sshd_config <<-END
		HostKey $PWD/key
		AuthorizedKeysFile $PWD/key.pub
		AuthenticationMethods publickey
		StrictModes no
		PermitUserRC no
		PidFile none
		SetEnv HOME=$PWD
	END
	# The default key exchange takes seconds in the guest.
	cat >ssh_config <<-END
		HostKeyAlias test
		UserKnownHostsFile $PWD/known_hosts
		IdentityFile $PWD/key
		IdentityAgent none
		BatchMode yes
		KexAlgorithms curve25519-sha256
	END
	sshd=("$(command -v sshd)" -e -f "$PWD/sshd_config")
}

make_files() {
	mkdir files
	printf x >files/tiny
	random_file files/large 300001
}

test_ssh_with_a_proxy_command() {
	set_up_ssh
	random_file up 300001
	rcat_server -k -e "${sshd[*]} -i"
	# ssh sends its proxy SIGHUP at the end, which would break a search for leaks off with a report.
	export ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0
	expect_status 7 ssh -F ssh_config -o 'ProxyCommand rcat -q %h %p' -p "$port" "$address" \
		'cat; exit 7' <up >copy
	cmp up copy
}

# sshd takes no port 0, so another program finds a free one.
test_rsync_over_ssh_to_a_forwarded_port() {
	need rsync
	set_up_ssh
	make_files
	listen_on_tcp backend tcp-peer 0 1 eof
	kill "$backend"
	expect_exit 143 "$backend"
	start backend "${sshd[@]}" -D -o "ListenAddress 127.0.0.1:$port"
	wait_until grep -q 'Server listening' backend.err
	forward_to_port
	rsync -r -e "ssh -F ssh_config -p $port" files/ "127.0.0.1:$PWD/copy"
	diff -r files copy
	expect_text entrance.err "connected to $address"
}

test_an_rsync_daemon() {
	need rsync
	make_files
	mkdir module
	printf '%s\n' '[data]' "path = $PWD/module" 'use chroot = no' 'read only = no' \
		'reverse lookup = no' "log file = $PWD/rsyncd.err" >rsyncd.conf
	((EUID)) || printf '%s\n' 'uid = 0' 'gid = 0' >>rsyncd.conf
	rcat_server -k -e 'rsync --server --daemon --config=rsyncd.conf .'
	RSYNC_CONNECT_PROG="rcat -q %H $port" rsync -r files/ "rsync://$address/data"
	diff -r files module
	open_entrance
	rsync -r "rsync://127.0.0.1:$port/data" copy
	diff -r files copy
}

run_tests "$@"
