/* SPDX-License-Identifier: MIT */
#include <search.h>
#include <stdlib.h>

#include "memory.h"

#define RESERVE_SIZE (16 * 1024)
#define WRITE_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

/* A range as it is registered in one domain. */
struct range_region {
	struct list node;
	const struct memory_domain *domain;
	struct ibv_mr *mr;
};

/* Ranges that overlap count as equal, so the tree finds the one that has a given byte. */
static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	if (a->start < b->start)
		return b->start - a->start < a->size ? 0 : -1;
	return a->start - b->start < b->size ? 0 : 1;
}

static struct range *find_range(const struct memory *memory, const void *addr, size_t size)
{
	struct range key = { .start = (uintptr_t)addr, .size = size };
	struct range **place = tfind(&key, &memory->tree, compare_ranges);

	return place ? *place : NULL;
}

static struct ibv_mr *region_in(const struct range *range, const struct memory_domain *domain)
{
	const struct range_region *region;

	list_for_each(region, &range->regions, node)
		if (region->domain == domain)
			return region->mr;
	return NULL;
}

struct range *memory_find(const struct memory_user *user, const void *addr, struct ibv_mr **mr)
{
	struct range *range = find_range(user->memory, addr, 1);

	*mr = range ? region_in(range, user->domain) : NULL;
	return *mr ? range : NULL;
}

static int refuse_for_memory(size_t size)
{
	return msk_set_last_error(ENOMEM, "cannot register %zu bytes: out of memory", size);
}

static int add_region(struct memory *memory, struct range *range, msk_trans_t *trans,
		      const struct memory_domain *domain)
{
	void *addr = (void *)range->start;
	struct ibv_mr *mr = msk_reg_mr(trans, addr, range->size, memory->access);
	struct range_region *region;

	/* A read-only mapping, such as that of a file, can still be the source of a payload. */
	if (!mr && errno == EFAULT)
		mr = msk_reg_mr(trans, addr, range->size, memory->access & ~WRITE_ACCESS);
	if (!mr)
		return last_error();
	region = malloc(sizeof(*region));
	if (!region) {
		msk_dereg_mr(mr);
		return refuse_for_memory(range->size);
	}
	*region = (struct range_region){ .domain = domain, .mr = mr };
	pthread_mutex_lock(&memory->lock);
	list_append(&range->regions, &region->node);
	pthread_mutex_unlock(&memory->lock);
	return 0;
}

static void range_free(struct range *range)
{
	while (!list_empty(&range->regions)) {
		struct range_region *region = list_pop(&range->regions, struct range_region, node);

		msk_dereg_mr(region->mr);
		free(region);
	}
	free(range);
}

/* Return a user of a domain that lacks @range. One that has none gets it when the next joins. */
static struct memory_user *user_without(struct memory *memory, const struct range *range)
{
	struct memory_domain *domain;

	list_for_each(domain, &memory->domains, node)
		if (!list_empty(&domain->users) && !region_in(range, domain))
			return list_first(&domain->users, struct memory_user, node);
	return NULL;
}

/* A failure does not count if the connection has ended meanwhile, and so has left. */
static int add_region_drops_lock(struct range *range, const struct memory_user *user)
{
	const struct memory_domain *domain = user->domain;
	struct memory *memory = user->memory;
	msk_trans_t *trans = user->trans;
	int err;

	msk_ref(trans);
	pthread_mutex_unlock(&memory->lock);
	err = add_region(memory, range, trans, domain);
	pthread_mutex_lock(&memory->lock);
	user = user_without(memory, range);
	if (!user || user->trans != trans)
		err = 0;
	pthread_mutex_unlock(&memory->lock);
	msk_unref(trans);
	pthread_mutex_lock(&memory->lock);
	return err;
}

static int publish_range(struct memory *memory, struct range *range)
{
	const struct memory_user *user;
	int err = 0;

	pthread_mutex_lock(&memory->lock);
	while (!err && (user = user_without(memory, range)))
		err = add_region_drops_lock(range, user);
	if (!err && !tsearch(range, &memory->tree, compare_ranges))
		err = refuse_for_memory(range->size);
	if (!err)
		list_append(&memory->ranges, &range->node);
	pthread_mutex_unlock(&memory->lock);
	return err;
}

static int add_range(struct memory *memory, void *addr, size_t size)
{
	struct range *range = find_range(memory, addr, size);
	int err;

	if (range)
		return msk_set_last_error(
			EEXIST, "cannot register %zu bytes at %p: they overlap the %zu at %p", size,
			addr, range->size, (void *)range->start);
	range = malloc(sizeof(*range));
	if (!range)
		return refuse_for_memory(size);
	*range = (struct range){ .start = (uintptr_t)addr, .size = size };
	list_init(&range->regions);
	err = publish_range(memory, range);
	if (err)
		range_free(range);
	return err;
}

int memory_register(struct memory *memory, void *addr, size_t size)
{
	int err;

	if (!addr || !size || size > UINTPTR_MAX - (uintptr_t)addr)
		return msk_set_last_error(
			EINVAL, "cannot register %zu bytes at %p: that is no memory", size, addr);
	pthread_mutex_lock(&memory->changes);
	err = add_range(memory, addr, size);
	pthread_mutex_unlock(&memory->changes);
	return err;
}

/* Returns false if a piece of it is moving. */
static bool remove_range(struct memory *memory, struct range *range)
{
	bool idle;

	pthread_mutex_lock(&memory->lock);
	idle = !range->pieces;
	if (idle) {
		tdelete(range, &memory->tree, compare_ranges);
		list_remove(&range->node);
	}
	pthread_mutex_unlock(&memory->lock);
	if (idle)
		range_free(range);
	return idle;
}

int memory_unregister(struct memory *memory, void *addr)
{
	struct range *range;
	int err = 0;

	pthread_mutex_lock(&memory->changes);
	range = find_range(memory, addr, 1);
	if (!range || range->start != (uintptr_t)addr)
		err = msk_set_last_error(
			ENOENT, "cannot unregister %p: no registered memory begins there", addr);
	else if (!remove_range(memory, range))
		err = msk_set_last_error(EBUSY, "cannot unregister %p: a payload is moving in it",
					 addr);
	pthread_mutex_unlock(&memory->changes);
	return err;
}

static struct memory_domain *domain_for(struct memory *memory, struct msk_pd *pd)
{
	struct memory_domain *domain;

	list_for_each(domain, &memory->domains, node)
		if (domain->pd == pd)
			return domain;
	domain = calloc(1, sizeof(*domain));
	if (!domain)
		return NULL;
	domain->pd = pd;
	list_init(&domain->users);
	list_append(&memory->domains, &domain->node);
	return domain;
}

/* Returns whether the domain has had no users, while there are ranges that it may lack. */
static bool add_user(struct memory *memory, struct memory_user *user)
{
	bool behind = false;

	pthread_mutex_lock(&memory->lock);
	user->domain = domain_for(memory, msk_getpd(user->trans));
	if (user->domain) {
		behind = list_empty(&user->domain->users) && !list_empty(&memory->ranges);
		list_append(&user->domain->users, &user->node);
	}
	pthread_mutex_unlock(&memory->lock);
	return behind;
}

/* A range that the domain refuses is copied, like memory that was never registered. */
static void catch_up(struct memory *memory, const struct memory_user *user)
{
	struct range *range;

	pthread_mutex_lock(&memory->changes);
	list_for_each(range, &memory->ranges, node)
		if (!region_in(range, user->domain))
			add_region(memory, range, user->trans, user->domain);
	pthread_mutex_unlock(&memory->changes);
}

int memory_join(struct memory *memory, struct memory_user *user, msk_trans_t *trans)
{
	user->memory = memory;
	user->trans = trans;
	user->pool = msk_pool_new(trans, 1, RESERVE_SIZE, memory->access);
	if (!user->pool)
		return last_error();
	user->reserve = msk_pool_get(user->pool);
	if (add_user(memory, user))
		catch_up(memory, user);
	return user->domain ? 0 : refuse_for_memory(RESERVE_SIZE);
}

void memory_leave(struct memory_user *user)
{
	if (user->domain) {
		pthread_mutex_lock(&user->memory->lock);
		list_remove(&user->node);
		pthread_mutex_unlock(&user->memory->lock);
	}
	if (user->reserve)
		msk_pool_put(user->pool, user->reserve);
	msk_pool_destroy(&user->pool);
}

struct bounce *memory_bounce(const struct memory_user *user)
{
	struct memory_domain *domain = user->domain;

	if (!domain->bounce_opened)
		bounce_open(&domain->bounce, user->trans, user->memory->bounce_units,
			    user->memory->access);
	domain->bounce_opened = true;
	return &domain->bounce;
}

void memory_init(struct memory *memory, int access, unsigned int bounce_units)
{
	*memory = (struct memory){ .access = access, .bounce_units = bounce_units };
	pthread_mutex_init(&memory->changes, NULL);
	pthread_mutex_init(&memory->lock, NULL);
	list_init(&memory->ranges);
	list_init(&memory->domains);
}

void memory_clear(struct memory *memory)
{
	pthread_mutex_lock(&memory->changes);
	while (!list_empty(&memory->ranges))
		remove_range(memory, list_pop(&memory->ranges, struct range, node));
	while (!list_empty(&memory->domains)) {
		struct memory_domain *domain =
			list_pop(&memory->domains, struct memory_domain, node);

		bounce_close(&domain->bounce);
		free(domain);
	}
	pthread_mutex_unlock(&memory->changes);
}

void memory_fini(struct memory *memory)
{
	memory_clear(memory);
	pthread_mutex_destroy(&memory->lock);
	pthread_mutex_destroy(&memory->changes);
}
