/* SPDX-License-Identifier: MIT */
/*
 * The CM thread watches a device from the first link that asks for that, until the domain closes.
 */
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "async.h"
#include "verbs.h"

/* An event of the port is due for every link, and the loop's other work must get its turns. */
#define SERVE_BATCH 64

/* A client's other addresses would need the same device. */
static void abort_and_release(struct verbs_link *vl)
{
	struct link *link = vl->link;

	vl->answer_final = true;
	snprintf(link->step_text, sizeof(link->step_text), DEVICE_FAILED,
		 ibv_get_device_name(vl->qp->context->device));
	link_abort_and_release(link, link_blame(link, link->step_text, ENODEV));
}

/* A failed completion tells more than the event that comes with it, so those go first. */
static void serve_may_release(struct subscriber *subscriber)
{
	struct link *link = subscriber->link;

	loop_lock(&link->worker->loop);
	verbs_advance(link);
	loop_unlock(&link->worker->loop);
	verbs_apply_events(verbs_qp_of(link));
	if (subscriber->device_failed && !link->established)
		abort_and_release(link->priv);
}

static void bell_ready(struct watch *watch, uint32_t events)
{
	struct reader *reader = container_of(watch, struct reader, bell);
	struct subscriber *subscriber;

	for (int i = 0; i < SERVE_BATCH && (subscriber = async_next_due(reader)); i++)
		serve_may_release(subscriber);
}

static void device_ready(struct watch *watch, uint32_t events)
{
	struct reader *reader = container_of(watch, struct reader, device);

	/* The descriptor of a device that has gone would be ready for ever. */
	if (!async_read(reader))
		loop_remove(reader->cm, watch);
}

static int start_reading(struct reader *reader)
{
	int err = loop_add(reader->cm, &reader->bell, EPOLLIN);

	if (err)
		return err;
	err = loop_add(reader->cm, &reader->device, EPOLLIN) ?: async_add_reader(reader);
	if (err) {
		loop_remove(reader->cm, &reader->device);
		loop_remove(reader->cm, &reader->bell);
	}
	return err;
}

static int reader_new(struct domain *domain, struct reader **out)
{
	struct reader *reader = calloc(1, sizeof(*reader));
	int err;

	if (!reader)
		return ENOMEM;
	reader->context = domain->pub.context;
	reader->cm = domain->provider->cm;
	reader->device = (struct watch){ reader->context->async_fd, device_ready };
	reader->bell = (struct watch){ eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), bell_ready };
	err = reader->bell.fd < 0 ? last_error() : start_reading(reader);
	if (!err) {
		*out = reader;
		return 0;
	}
	if (reader->bell.fd >= 0)
		close(reader->bell.fd);
	free(reader);
	return err;
}

/* The CM's loop will not run again, so the watches need not leave it. */
void verbs_monitor_close(struct verbs_domain *domain)
{
	if (!domain->reader)
		return;
	async_remove_reader(domain->reader);
	close(domain->reader->bell.fd);
	free(domain->reader);
}

static void set_subscriber(struct verbs_qp *pair, struct subscriber *subscriber)
{
	lock(&pair->link->lock);
	pair->subscriber = subscriber;
	unlock(&pair->link->lock);
}

int verbs_monitor_start(struct verbs_link *vl)
{
	struct link *link = vl->link;
	struct verbs_domain *domain = verbs_domain_of(link);
	struct subscriber *subscriber;
	int err;

	assert_cm_held(link);
	if (!link->options.watches_device)
		return 0;
	err = domain->reader ? 0 : reader_new(link->domain, &domain->reader);
	if (err)
		return link_blame(link, "watching the device's events", err);
	subscriber = malloc(sizeof(*subscriber));
	if (!subscriber)
		return ENOMEM;
	*subscriber = (struct subscriber){
		.reader = domain->reader, .link = link, .qp = vl->qp, .port = vl->id->port_num
	};
	async_subscribe(subscriber);
	set_subscriber(vl->pair, subscriber);
	return 0;
}

void verbs_monitor_stop(struct verbs_qp *pair)
{
	struct subscriber *subscriber = pair->subscriber;

	assert_cm_held(pair->link);
	if (!subscriber)
		return;
	set_subscriber(pair, NULL);
	async_unsubscribe(subscriber);
	free(subscriber);
}
