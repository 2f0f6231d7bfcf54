#!/bin/bash
# Make the guest's kernel and initramfs, unless they are cached, and print their two paths.
# The kernel is Debian's, unpacked but not installed. Remove the cache to get a newer one.
# With VAHANA_GUEST_DEVICE=siw the initramfs has siw, which Debian leaves out, in place of Soft-RoCE.
set -euo pipefail
shopt -s inherit_errexit
PATH=$PATH:/usr/sbin:/sbin

here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/vahana
kernel=$cache/kernel
device=${VAHANA_GUEST_DEVICE:-rxe}
# ib_uverbs comes before rdma_cm, or a removal waits for the very programs that it has yet to tell.
modules=(virtio_pci 9pnet_virtio 9p crc32_generic dummy veth ib_uverbs rdma_ucm 9pnet_rdma 9pnet_fd
	sch_netem 8021q bonding bridge nvmet_rdma)
apt_options=(-qq -o APT::Sandbox::User="$(id -un)")

die() {
	echo "guest: $*" >&2
	exit 1
}

# 6.1's Soft-RoCE stalls now and then on large transfers, and the cloud flavour has none.
kernel_package() {
	local meta

	for meta in linux-image-6.12-amd64 linux-image-amd64; do
		apt-cache "${apt_options[@]}" depends "$meta" 2>/dev/null |
			awk '$1 == "Depends:" && $2 ~ /^linux-image-/ && !n++ { print $2 } END { exit !n }' &&
			return
	done
	return 1
}

download_kernel() {
	local package

	package=$(kernel_package) || return
	echo "guest: fetching $package into $cache" >&2
	(cd "$work" && apt-get "${apt_options[@]}" download "$package" >&2)
}

# The system's lists may be absent or stale. Lists of our own need no root.
use_fresh_lists() {
	mkdir -p "$work/lists/partial"
	apt_options+=(-o Dir::State::Lists="$work/lists" -o Dir::Cache="$work")
	apt-get "${apt_options[@]}" update >&2
}

make_kernel() {
	local root=$work/kernel

	command -v apt-get >/dev/null || die "the kernel comes from Debian, and there is no apt-get"
	download_kernel || { use_fresh_lists && download_kernel; } ||
		die "cannot download Debian's linux-image-amd64"
	dpkg -x "$work"/linux-image-*.deb "$root"
	[[ -e $root/lib ]] || ln -s usr/lib "$root/lib"
	depmod -b "$root" "$(ls "$root/lib/modules")"
	mv -T "$root" "$kernel"
}

# Only the headers are named after the release. They lead to the rest, and to the source's version.
download_siw() (
	local headers=linux-headers-$release version packages

	cd "$work"
	apt-get "${apt_options[@]}" download "$headers" >&2 || return
	version=$(dpkg-deb -f "$headers"_*.deb Version)
	mapfile -t packages < <(dpkg-deb -f "$headers"_*.deb Depends |
		grep -Eo 'linux-(headers|kbuild)-[^ ,]+')
	packages+=("linux-source-$(cut -d . -f 1,2 <<<"$release")")
	echo "guest: fetching ${packages[*]}, to build siw" >&2
	apt-get "${apt_options[@]}" download "${packages[@]/%/=$version}" >&2
)

make_siw() {
	local root=$work/siw package headers

	download_siw || { use_fresh_lists && download_siw; } ||
		die "cannot download the headers and source of Linux $release, to build siw." \
			"If Debian has replaced that version, remove $cache to get the current one."
	for package in "$work"/linux-{headers,kbuild}-*.deb; do
		dpkg -x "$package" "$root"
	done
	mkdir "$root/module"
	dpkg-deb --fsys-tarfile "$work"/linux-source-*.deb |
		tar -xO --wildcards './usr/src/linux-source-*.tar.xz' | xz -dc -T 0 |
		tar -x -C "$root/module" --strip-components 5 --wildcards '*/drivers/infiniband/sw/siw/*'
	headers=$root/usr/src/linux-headers-$release
	sed -i "s| /usr/src/| $root/usr/src/|" "$headers/Makefile"
	# Type information would need pahole.
	make -s -j "$(nproc)" -C "$headers" M="$root/module" CONFIG_RDMA_SIW=m \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules >&2 ||
		die "cannot build siw for Linux $release"
	strip --strip-debug "$root/module/siw.ko"
	mv "$root/module/siw.ko" "$siw"
}

# Numbered so that a glob gives the order of loading; unpacked here, where it is fast.
add_modules() {
	local n=100 file name

	modprobe -C /dev/null -d "$kernel" -S "$release" --show-depends -a "${modules[@]}" |
		awk '$1 == "insmod" && !seen[$0]++ { sub(/^insmod /, ""); print }' |
		while read -r file; do
			name=$((n++))-$(basename "$file" .xz)
			xz -dcf "$file" >"$1/$name"
		done
}

make_initramfs() {
	local root=$work/initramfs

	mkdir -p "$root/boot/modules"
	cp "$(command -v busybox)" "$root/boot/busybox"
	install -m 755 "$here/init" "$root/init"
	add_modules "$root/boot/modules"
	[[ $device != siw ]] || cp "$siw" "$root/boot/modules/999-siw.ko"
	(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/cpio"
	mv "$work/cpio" "$initramfs"
}

[[ $(uname -m) == x86_64 ]] || die "it runs the host's programs, so the host must be x86_64"
case $device in
rxe) modules+=(rdma_rxe) ;;
siw) modules+=(crc32c_generic libcrc32c) ;;
*) die "VAHANA_GUEST_DEVICE is rxe or siw, not '$device'" ;;
esac

# The lock saves double work; the renames keep half-made files out of the cache.
mkdir -p "$cache"
exec 9>"$cache/lock"
flock 9
work=$(mktemp -d "$cache/work.XXXXXX")
trap 'rm -rf "$work"' EXIT

[[ -d $kernel ]] || make_kernel
release=$(ls "$kernel/lib/modules")
siw=$cache/siw-$release.ko
[[ $device != siw || -f $siw ]] || make_siw
initramfs=$cache/initramfs-$release-$device-$(cat "$0" "$here/init" | sha256sum | cut -c 1-12)
[[ -f $initramfs ]] || make_initramfs
printf '%s\n' "$kernel/boot/vmlinuz-$release" "$initramfs"
