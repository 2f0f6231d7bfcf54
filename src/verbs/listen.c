/* SPDX-License-Identifier: MIT */
/*
 * A listener's ids. The kernel ties an id on one address to the port that serves the address at the
 * time, so the listener has to follow when that changes. All of this runs under the CM lock.
 */
#include "interface.h"
#include "verbs.h"

/* This is the kernel's queue of connection requests. The core keeps the listen backlog. */
#define KERNEL_BACKLOG 1024

/* On iWARP, the kernel turns away the IPv4 clients of a listener on "::". */
static bool needs_ipv4_id(const sockaddr_union_t *addr)
{
	return addr->sa.sa_family == AF_INET6 && address_is_wildcard(addr) &&
	       verbs_tcp_overlap(NULL) != OVERLAP_NONE;
}

static int listen_on_ipv4(struct verbs_link *vl)
{
	sockaddr_union_t any = { .sa_stor.ss_family = AF_INET };

	errno = verbs_new_id(vl->link, vl->id->ps, &vl->ipv4_id);
	if (errno)
		return -1;
	address_set_port(&any, rdma_get_src_port(vl->id));
	return verbs_bind_id(vl->ipv4_id, any) ?: rdma_listen(vl->ipv4_id, KERNEL_BACKLOG);
}

/*
 * Only "::" may take both families. An IPv4 id keeps to its own as long as the option is left
 * alone. If it cannot be set, the system's default decides, and one id has to do. Returns whether a
 * second id is needed.
 */
static bool choose_families(struct verbs_link *vl)
{
	int split = needs_ipv4_id(&vl->link->src);

	return vl->link->src.sa.sa_family == AF_INET6 &&
	       !rdma_set_option(vl->id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &split,
				sizeof(split)) &&
	       split;
}

static int bind_and_listen(struct verbs_link *vl)
{
	struct link *link = vl->link;
	bool split = choose_families(vl);

	if (verbs_bind_id(vl->id, link->src))
		return verbs_blame(link, NULL, last_error());
	if (rdma_listen(vl->id, KERNEL_BACKLOG)) {
		/* The id has its own port by now, so the one that is taken is an iWARP driver's. */
		link->lacks_tcp_port = errno == EADDRINUSE;
		return verbs_blame(link, NULL, last_error());
	}
	if (split && listen_on_ipv4(vl))
		return verbs_blame(link, NULL, last_error());
	return 0;
}

/* Ask the kernel which port serves the address now, and set @moved if it is not the listener's. */
static int locate(const struct verbs_link *vl, bool *moved)
{
	const struct link *link = vl->link;
	const struct verbs_cm *cm = link->provider->priv;
	sockaddr_union_t addr = link->src;
	struct rdma_cm_id *id;
	int err;

	if (rdma_create_id(cm->channel, &id, NULL, link->trans->conn_type))
		return last_error();
	address_set_port(&addr, 0);
	err = rdma_bind_addr(id, &addr.sa) ? last_error() : 0;
	*moved = !vl->id || id->verbs != vl->id->verbs || id->port_num != vl->id->port_num;
	rdma_destroy_id(id);
	return err;
}

/* The old id has to go first, since it holds the port number. The listener keeps its domain. */
static int listen_again(struct verbs_link *vl)
{
	struct link *link = vl->link;
	int err;

	verbs_destroy_id(vl);
	vl->id_outdated = false;
	err = verbs_create_id(link) ?: bind_and_listen(vl);
	if (err) {
		verbs_destroy_id(vl);
		return err;
	}
	link_log(link, MSK_DEBUG_EVENT, "listening again, on port %d of %s", vl->id->port_num,
		 ibv_get_device_name(vl->id->verbs->device));
	return 0;
}

/* As on tcp, a listener outwaits an address that is absent and a link that is down. */
static bool worth_waiting(const struct link *link, int err)
{
	return err == EADDRNOTAVAIL || (err == ENODEV && !interface_carries(&link->src));
}

static void follow_address_may_release(void *arg, bool last)
{
	struct verbs_link *vl = arg;
	struct link *link = vl->link;
	bool moved = false;
	int err = locate(vl, &moved);

	if (!err && (moved || vl->id_outdated))
		err = listen_again(vl);
	/* A mere failure to look is no reason to give up an id that may well work. */
	else if (err != ENODEV && vl->id)
		return;
	if (!err || !last || worth_waiting(link, err))
		return;
	link_blame(link,
		   err == ENODEV ? "the address has moved to an interface that has no RDMA device"
				 : "listening again after the address has moved",
		   err);
	link_abort_and_release(link, err);
}

void verbs_address_changed(struct verbs_link *vl)
{
	if (!vl->netwatch)
		return;
	vl->id_outdated = true;
	netwatch_trigger(vl->netwatch);
}

/* A wildcard covers every device, so it has nothing to follow. */
static int watch_address(struct verbs_link *vl)
{
	struct link *link = vl->link;
	int err;

	if (address_is_wildcard(&link->src))
		return 0;
	err = netwatch_new(link->provider->cm, link->src.sa.sa_family, follow_address_may_release,
			   vl, &vl->netwatch);
	return err ? link_blame(link, "watching the host's addresses", err) : 0;
}

/*
 * The kernel takes a loopback address for a wildcard, and so binds it to no device. Sifting the
 * requests would not do, since the address in one is merely what the client claims.
 */
static int refuse_loopback(struct link *link)
{
	if (!address_is_loopback(&link->src))
		return 0;
	return link_blame(link,
			  "RDMA would open a loopback address to every host; "
			  "use a device's address, or tcp",
			  ENODEV);
}

int verbs_listen(struct link *link)
{
	int err = refuse_loopback(link) ?: verbs_create_id(link);

	if (err)
		return err;
	/* The watch comes first, so that it misses no move. */
	err = watch_address(link->priv) ?: bind_and_listen(link->priv);
	if (err)
		verbs_release(link);
	else
		verbs_learn_source(link->priv);
	return err;
}
