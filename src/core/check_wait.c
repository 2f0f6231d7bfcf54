/* SPDX-License-Identifier: MIT */
/* Telling a layer above whether it may sleep. It asks before each wait, so no text is formatted. */
#include "base/error.h"
#include "conn.h"

PUBLIC int msk_check_wait(msk_trans_t *trans)
{
	struct engine *engine;

	if (!trans)
		return this_worker ? error_routine(EDEADLK, "cannot wait in a callback") : 0;
	engine = conn_of(trans)->engine;
	if (engine_inherited(engine))
		return error_routine(EINVAL, "cannot wait: " INHERITED);
	if (engine->threadless)
		return error_routine(ENOTSUP, "cannot wait: " THREADLESS);
	if (this_worker && this_worker->pool == &engine->workers)
		return error_routine(EDEADLK,
				     "cannot wait in a callback on the transport's own workers");
	worker_before_blocking();
	return 0;
}
