/* SPDX-License-Identifier: MIT */
#include <search.h>
#include <stdlib.h>

#include "memory.h"

#define RESERVE_SIZE (16 * 1024)
#define WRITE_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

/* A range as it is registered in one domain. */
struct range_region {
	struct range_region *next;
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
	for (const struct range_region *region = range->regions; region; region = region->next)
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

static int add_region(struct range *range, const struct memory_user *user)
{
	struct range_region *region = malloc(sizeof(*region));
	struct memory *memory = user->memory;
	void *addr = (void *)range->start;
	struct ibv_mr *mr;

	if (!region)
		return refuse_for_memory(range->size);
	mr = msk_reg_mr(user->trans, addr, range->size, memory->access);
	/* A read-only mapping, such as that of a file, can still be the source of a payload. */
	if (!mr && errno == EFAULT)
		mr = msk_reg_mr(user->trans, addr, range->size, memory->access & ~WRITE_ACCESS);
	if (!mr) {
		int err = last_error();

		free(region);
		return err;
	}
	pthread_mutex_lock(&memory->lock);
	*region = (struct range_region){ range->regions, user->domain, mr };
	range->regions = region;
	pthread_mutex_unlock(&memory->lock);
	return 0;
}

static void range_free(struct range *range)
{
	while (range->regions) {
		struct range_region *region = range->regions;

		range->regions = region->next;
		msk_dereg_mr(region->mr);
		free(region);
	}
	free(range);
}

/* A domain that has no connection now gets its regions when the next one joins. */
static int add_regions(struct memory *memory, struct range *range)
{
	struct memory_domain *domain;
	int err = 0;

	list_for_each(domain, &memory->domains, node)
		if (!err && !list_empty(&domain->users))
			err = add_region(range,
					 list_first(&domain->users, struct memory_user, node));
	return err;
}

static int publish_range(struct memory *memory, struct range *range)
{
	bool added;

	pthread_mutex_lock(&memory->lock);
	added = tsearch(range, &memory->tree, compare_ranges);
	if (added)
		list_append(&memory->ranges, &range->node);
	pthread_mutex_unlock(&memory->lock);
	return added ? 0 : refuse_for_memory(range->size);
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
	err = add_regions(memory, range) ?: publish_range(memory, range);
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

/* A range that the domain refuses is copied, like memory that was never registered. */
static void add_user(struct memory_user *user)
{
	bool first = list_empty(&user->domain->users);
	struct range *range;

	list_append(&user->domain->users, &user->node);
	if (!first)
		return;
	list_for_each(range, &user->memory->ranges, node)
		if (!region_in(range, user->domain))
			add_region(range, user);
}

int memory_join(struct memory *memory, struct memory_user *user, msk_trans_t *trans)
{
	user->memory = memory;
	user->trans = trans;
	user->pool = msk_pool_new(trans, 1, RESERVE_SIZE, memory->access);
	if (!user->pool)
		return last_error();
	user->reserve = msk_pool_get(user->pool);
	pthread_mutex_lock(&memory->changes);
	user->domain = domain_for(memory, msk_getpd(trans));
	if (user->domain)
		add_user(user);
	pthread_mutex_unlock(&memory->changes);
	return user->domain ? 0 : refuse_for_memory(RESERVE_SIZE);
}

void memory_leave(struct memory_user *user)
{
	if (user->domain) {
		pthread_mutex_lock(&user->memory->changes);
		list_remove(&user->node);
		pthread_mutex_unlock(&user->memory->changes);
	}
	if (user->reserve)
		msk_pool_put(user->pool, user->reserve);
	msk_pool_destroy(&user->pool);
}

void memory_open_bounce(struct memory_user *user)
{
	struct memory_domain *domain = user->domain;
	struct memory *memory = user->memory;

	if (domain->bounce_opened)
		return;
	pthread_mutex_lock(&memory->changes);
	if (!domain->bounce_opened)
		bounce_open(&domain->bounce, user->trans, memory->bounce_units, memory->access);
	domain->bounce_opened = true;
	pthread_mutex_unlock(&memory->changes);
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
