/* SPDX-License-Identifier: MIT */
/*
 * The check command, which looks for the usual reasons why a program cannot use verbs. Each check_
 * function prints the problems that it finds, and returns their number.
 */
#include "commands.h"
#include "common/message.h"
#include "common/transport.h"
#include "netlink.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CM_FILE "/dev/infiniband/rdma_cm"
/* The usual limit of 8 MiB is enough for one rcat, but not for a server with many clients. */
#define ENOUGH_MEMLOCK (64 << 20)

/* Print one line of the report. Returns 1, so that the caller can count the problem. */
static TOOL_PRINTF(2) int print_finding(const char *label, const char *format, ...)
{
	char text[256], escaped[4 * sizeof(text)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	printf("%s %s\n", label, tool_escape(escaped, sizeof(escaped), text, strlen(text)));
	return 1;
}

#define problem(...) print_finding("problem:", __VA_ARGS__)
#define remedy(...) print_finding("  mend with:", __VA_ARGS__)

/* Ask the library for the provider, so that the answer cannot differ from what programs get. */
static int print_provider(const struct invocation *in)
{
	const char *wanted = getenv("VAHANA_PROVIDER") ?: "", *why;
	msk_trans_attr_t attr = { .node = "", .port = "" };
	msk_trans_t *trans;
	long provider;
	int err = tool_open(&trans, &attr);

	if (err)
		return err;
	msk_get_option(trans, MSK_OPT_PROVIDER, &provider);
	msk_destroy_trans(&trans);
	if (*wanted && strcmp(wanted, "auto") != 0)
		why = "VAHANA_PROVIDER says so";
	else if (provider == MSK_PROVIDER_VERBS)
		why = "this host has an RDMA device";
	else
		why = in->inventory.devices ? "libibverbs finds no device"
					    : "this host has no RDMA device";
	print_finding("provider:", "%s, because %s", msk_provider_name(provider), why);
	return 0;
}

/* Return the name of an interface to suggest for a software device, or a placeholder. */
static const char *some_interface(const struct ifaddrs *interfaces)
{
	for (const struct ifaddrs *i = interfaces; i; i = i->ifa_next)
		if (i->ifa_addr && i->ifa_addr->sa_family == AF_INET &&
		    !(i->ifa_flags & IFF_LOOPBACK))
			return i->ifa_name;
	return "INTERFACE";
}

static int check_file(const char *path)
{
	if (!access(path, R_OK | W_OK))
		return 0;
	problem("%s cannot be used: %s", path, strerror(errno));
	return remedy("sudo chmod a+rw %s  # the udev rules of rdma-core do that for good", path);
}

static int check_files(void)
{
	int count = 0;
	glob_t found;

	if (access(CM_FILE, F_OK) || glob("/dev/infiniband/uverbs*", 0, NULL, &found)) {
		problem("/dev/infiniband lacks its files (a container must be given them)");
		return remedy("sudo modprobe -a ib_uverbs rdma_ucm");
	}
	for (size_t i = 0; i < found.gl_pathc; i++)
		count += check_file(found.gl_pathv[i]);
	globfree(&found);
	return count + check_file(CM_FILE);
}

/* Link-local addresses do not count: every interface has one, and peers are not given it. */
static bool has_address(const struct port *port, const struct ifaddrs *interfaces)
{
	for (const struct ifaddrs *i = interfaces; (i = port_address(port, i)); i = i->ifa_next)
		if (!is_link_local(i->ifa_addr))
			return true;
	return false;
}

static int check_port(const char *device, const struct port *port, const struct ifaddrs *interfaces)
{
	int count = 0;

	if (port->state != IBV_PORT_ACTIVE) {
		count += problem("port %u of %s is %s", port->number, device,
				 port_state_name(port->state));
		if (port->state == IBV_PORT_INIT)
			remedy("sudo systemctl start opensm  # the fabric has no subnet manager");
		else if (*port->netdev)
			remedy("sudo ip link set %s up  # and check the cable", port->netdev);
		else
			remedy("sudo ibportstate -C %s -D 0 %u enable  # and check the cable",
			       device, port->number);
	}
	if (*port->netdev && !has_address(port, interfaces)) {
		count += problem("port %u of %s has no IP address", port->number, device);
		remedy("sudo ip address add ADDRESS/PREFIX dev %s", port->netdev);
	}
	return count;
}

/*
 * Without usable files in /dev/infiniband, libibverbs finds no device even if it has the driver. So
 * a missing driver is reported only if @files_work.
 */
static int check_device(const struct device *device, const struct ifaddrs *interfaces,
			bool files_work)
{
	int count = 0;

	if (files_work && !device->has_driver) {
		count += problem("libibverbs has no driver for %s", device->name);
		remedy("sudo apt install ibverbs-providers  # RPM: libibverbs");
	}
	for (const struct port *port = device->ports; port; port = port->next)
		count += check_port(device->name, port, interfaces);
	return count;
}

/* CAP_IPC_LOCK lifts the memlock limit. Root usually has it, but not in every container. */
static bool may_lock_any_amount(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) && (sets[0].effective & 1U << CAP_IPC_LOCK);
}

static int check_memlock(void)
{
	struct rlimit limit;

	if (may_lock_any_amount() || getrlimit(RLIMIT_MEMLOCK, &limit) ||
	    limit.rlim_cur >= ENOUGH_MEMLOCK)
		return 0;
	problem("only %ju KiB can be registered (ulimit -l)", (uintmax_t)limit.rlim_cur / 1024);
	return remedy(
		"echo '* - memlock unlimited' | sudo tee /etc/security/limits.d/rdma.conf  # and log in again");
}

static int check_host(const struct invocation *in)
{
	const struct inventory *inventory = &in->inventory;
	int count = 0, files;

	if (in->inventory_error) {
		problem(NO_KERNEL_SUPPORT_TEXT);
		return remedy("sudo modprobe rdma_ucm  # or boot a kernel with CONFIG_INFINIBAND");
	}
	if (!inventory->devices) {
		problem("there is no RDMA device");
		return remedy("sudo rlink add rxe0 --type rxe --netdev %s",
			      some_interface(inventory->interfaces));
	}
	files = check_files();
	for (const struct device *device = inventory->devices; device; device = device->next)
		count += check_device(device, inventory->interfaces, !files);
	return files + count + check_memlock();
}

int command_check(const struct invocation *in)
{
	int err = print_provider(in);

	if (err)
		return err;
	if (check_host(in))
		return EXIT_FAILURE;
	puts("verbs are ready for use");
	return 0;
}
