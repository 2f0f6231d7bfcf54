/* SPDX-License-Identifier: MIT */
/* Which CPUs the workers run on. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "conn.h"
#include "engine.h"

int workers_pin(struct engine *engine)
{
	int err = 0;

	for (int i = 0; !err && engine->cpus && i < engine->worker_count; i++) {
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(engine->cpus[(size_t)i % engine->cpu_count], &set);
		err = pthread_setaffinity_np(engine->workers[i].thread, sizeof(set), &set);
	}
	return err;
}

/* The calling thread's own mask is no guide: it may be pinned elsewhere for this very reason. */
static bool cpus_exist(const int *cpus, size_t count)
{
	int limit = min(get_nprocs_conf(), CPU_SETSIZE);

	for (size_t i = 0; i < count; i++)
		if (cpus[i] < 0 || cpus[i] >= limit)
			return false;
	return true;
}

PUBLIC int msk_set_worker_cpus(msk_trans_t *trans, const int *cpus, size_t count)
{
	struct engine *engine;
	int *copy, err = 0;

	if (!trans || !cpus || !count || !cpus_exist(cpus, count))
		return EINVAL;
	engine = conn_of(trans)->engine;
	if (engine->threadless)
		return ENOTSUP;
	copy = malloc(count * sizeof(*cpus));
	if (!copy)
		return ENOMEM;
	loop_lock(&engine->cm);
	free(engine->cpus);
	engine->cpus = memcpy(copy, cpus, count * sizeof(*cpus));
	engine->cpu_count = count;
	if (engine->provider)
		err = workers_pin(engine);
	loop_unlock(&engine->cm);
	return err;
}
