/* SPDX-License-Identifier: MIT */
/*
 * The check command, which looks for the usual reasons why a program cannot use verbs. Each check_
 * function prints what it finds, and returns whether all is well. While one port is usable, the
 * troubles of the others are labelled as warnings.
 */
#include "commands.h"
#include "common/message.h"
#include "common/route.h"
#include "common/transport.h"
#include "interfaces.h"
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

/* Print one line of the report. */
static TOOL_PRINTF(2) void print_finding(const char *label, const char *format, ...)
{
	char text[256], escaped[4 * sizeof(text)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	printf("%s %s\n", label, tool_escape(escaped, sizeof(escaped), text, strlen(text)));
}

#define problem(...) print_finding("problem:", __VA_ARGS__)
#define remedy(...) print_finding("  mend with:", __VA_ARGS__)

/* The library has accepted @list, so "auto" can only be there as a word, and alone. */
static bool is_automatic(const char *list)
{
	return !list[strspn(list, ", \t\n\v\f\r")] || strcasestr(list, "auto");
}

/* Ask the library for the providers, so that the answer cannot differ from what programs get. */
static int print_provider(const struct invocation *in)
{
	const char *wanted = tool_providers() ?: getenv("VAHANA_PROVIDER") ?: "", *why;
	msk_trans_attr_t attr = { .node = "", .port = "" };
	struct tool_names others;
	msk_trans_t *trans;
	bool has_verbs;
	long provider;
	int err = tool_open(&trans, &attr);

	if (err)
		return err;
	provider = tool_option(trans, MSK_OPT_PROVIDER);
	others = tool_other_providers(trans, ", then ");
	/* What "auto" would take tells whether verbs can be used. */
	msk_set_providers(trans, "auto");
	has_verbs = tool_option(trans, MSK_OPT_PROVIDER) == MSK_PROVIDER_VERBS;
	msk_destroy_trans(&trans);
	if (!is_automatic(wanted))
		why = tool_providers() ? "--provider says so" : "VAHANA_PROVIDER says so";
	else if (provider == MSK_PROVIDER_VERBS)
		why = "this host has an RDMA device";
	else
		why = in->inventory.devices ? "no RDMA device can be used here"
					    : "this host has no RDMA device";
	if (*others.text && !has_verbs)
		print_finding("provider:", "tcp, because %s and verbs cannot be used here", why);
	else
		print_finding("provider:", "%s%s, because %s", msk_provider_name(provider),
			      others.text, why);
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

static bool check_file(const char *label, const char *path)
{
	if (!access(path, R_OK | W_OK))
		return true;
	print_finding(label, "%s cannot be used: %s", path, strerror(errno));
	remedy("sudo chmod a+rw %s  # the udev rules of rdma-core do that for good", path);
	return false;
}

static bool check_files(const char *label)
{
	bool good = true;
	glob_t found;

	if (access(CM_FILE, F_OK) || glob("/dev/infiniband/uverbs*", 0, NULL, &found)) {
		print_finding(label,
			      "/dev/infiniband lacks its files (a container must be given them)");
		remedy("sudo modprobe -a ib_uverbs rdma_ucm");
		return false;
	}
	for (size_t i = 0; i < found.gl_pathc; i++)
		good &= check_file(label, found.gl_pathv[i]);
	globfree(&found);
	return check_file(label, CM_FILE) && good;
}

/*
 * Return an address of the port, if possible on an interface that is up. Link-local addresses do
 * not count: every interface has one, and peers are not given it.
 */
static const struct ifaddrs *best_address(const struct port *port,
					  const struct inventory *inventory)
{
	const struct ifaddrs *best = NULL, *i = inventory->interfaces;

	for (; (i = port_address(port, inventory, i)); i = i->ifa_next)
		if (!is_link_local(i->ifa_addr) && (!best || i->ifa_flags & IFF_UP))
			best = i;
	return best;
}

static bool check_state(const char *label, const char *device, const struct port *port)
{
	bool infiniband =
		*port->link_layer ? !strcmp(port->link_layer, "InfiniBand") : !*port->netdev;

	if (port->state == IBV_PORT_ACTIVE)
		return true;
	print_finding(label, "port %u of %s is %s", port->number, device,
		      port_state_name(port->state));
	if (infiniband && port->state == IBV_PORT_INIT)
		remedy("sudo systemctl start opensm  # the fabric has no subnet manager");
	else if (infiniband)
		remedy("sudo ibportstate -C %s -D 0 %u enable  # and check the cable", device,
		       port->number);
	else if (*port->netdev)
		remedy("sudo ip link set %s up  # and check the cable", port->netdev);
	return false;
}

static bool check_address(const char *label, const char *device, const struct port *port,
			  const struct inventory *inventory)
{
	const struct ifaddrs *address = best_address(port, inventory);
	char name[IF_NAMESIZE];

	if (!address) {
		port_master(port, name);
		print_finding(label, "port %u of %s has no IP address", port->number, device);
		remedy("sudo ip address add ADDRESS/PREFIX dev %s", name);
		return false;
	}
	/* For a port that is down, check_state() has said it all. */
	if (address->ifa_flags & IFF_UP || port->state != IBV_PORT_ACTIVE)
		return true;
	interface_name(address, name);
	print_finding(label, "port %u of %s has its address on %s, which is down", port->number,
		      device, name);
	remedy("sudo ip link set %s up", name);
	return false;
}

/* The library has the last word, so that the answer cannot differ from what programs get. */
static bool has_usable_port(const struct inventory *inventory)
{
	for (const struct device *device = inventory->devices; device; device = device->next)
		for (const struct port *port = device->ports; port; port = port->next)
			if (*port->link_layer && !*port->problem)
				return true;
	return false;
}

/*
 * The library's own words are for what the other checks, which have commands to offer, have missed.
 */
static void check_port(const char *label, const char *device, const struct port *port,
		       const struct inventory *inventory, bool files_work)
{
	bool active = check_state(label, device, port);
	bool explained =
		*port->netdev && !(check_address(label, device, port, inventory) && active);

	if (port_is_backup(port) && has_usable_port(inventory))
		return;
	if (!explained && files_work && *port->problem)
		print_finding(label, "port %u of %s: %s", port->number, device, port->problem);
}

/*
 * Without usable files in /dev/infiniband, libibverbs finds no device even if it has the driver. So
 * a missing driver is reported only if @files_work.
 */
static void check_device(const char *label, const struct device *device,
			 const struct inventory *inventory, bool files_work)
{
	if (files_work && !device->has_driver) {
		print_finding(label, "libibverbs has no driver for %s", device->name);
		remedy("sudo apt install ibverbs-providers  # RPM: libibverbs");
	} else if (files_work && !device->has_limits) {
		print_finding(label, "%s cannot be opened (a container must be allowed to)",
			      device->name);
	}
	for (const struct port *port = device->ports; port; port = port->next)
		check_port(label, device->name, port, inventory, files_work);
}

/* CAP_IPC_LOCK lifts the memlock limit. Root usually has it, but not in every container. */
static bool may_lock_any_amount(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) && (sets[0].effective & 1U << CAP_IPC_LOCK);
}

static bool check_memlock(void)
{
	struct rlimit limit;

	if (may_lock_any_amount() || getrlimit(RLIMIT_MEMLOCK, &limit) ||
	    limit.rlim_cur >= ENOUGH_MEMLOCK)
		return true;
	problem("only %ju KiB can be registered (ulimit -l)", (uintmax_t)limit.rlim_cur / 1024);
	remedy("echo '* - memlock unlimited' | sudo tee /etc/security/limits.d/rdma.conf  # and log in again");
	return false;
}

static bool check_host(const struct invocation *in)
{
	const struct inventory *inventory = &in->inventory;
	bool usable = has_usable_port(inventory), files_work;
	const char *label = usable ? "warning:" : "problem:";

	if (in->inventory_error) {
		problem(NO_KERNEL_SUPPORT_TEXT);
		remedy("sudo modprobe rdma_ucm  # or boot a kernel with CONFIG_INFINIBAND");
		return false;
	}
	if (!inventory->devices) {
		problem("there is no RDMA device");
		remedy("sudo rlink add rxe0 --type rxe --netdev %s",
		       some_interface(inventory->interfaces));
		return false;
	}
	files_work = check_files(label);
	for (const struct device *device = inventory->devices; device; device = device->next)
		check_device(label, device, inventory, files_work);
	return check_memlock() && usable;
}

int command_check(const struct invocation *in)
{
	int err = print_provider(in);

	if (err)
		return err;
	if (!check_host(in))
		return EXIT_FAILURE;
	puts("verbs are ready for use");
	return 0;
}
