/* SPDX-License-Identifier: MIT */
/*
 * Calls that fail on demand. The library's own objects are linked with --wrap for each function
 * that local.mk lists, so their calls come here, and those within libibverbs and libc do not.
 */
#ifndef VAHANA_TEST_INJECT_H
#define VAHANA_TEST_INJECT_H

#include "contract/harness.h"

struct call {
	const char *name;
	struct call *next;
	atomic_int made; /* since inject_arm() */
	int usual; /* for the test's use */
};

extern struct call *all_calls;
/* Blocks, mappings, threads and verbs objects that have been made and not released. */
extern atomic_int live_objects;

/* Have call number @nth of @call fail, from 1; with NULL, only count. */
void inject_arm(struct call *call, int nth);
/* Whether the failure came about. */
bool inject_disarm(void);
/* Count a call. If it is to fail, set errno to @err and say so. */
bool inject_fails(struct call *call, int err);
/* Whether a call of this function has failed already. */
bool inject_failed(const struct call *call);

/* For the test's own threads. */
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *),
			  void *arg);
int __real_pthread_join(pthread_t thread, void **result);

#define CALL(function)                                                 \
	static struct call call_##function = { .name = #function };    \
	static __attribute__((constructor)) void list_##function(void) \
	{                                                              \
		call_##function.next = all_calls;                      \
		all_calls = &call_##function;                          \
	}

#define WRAP(type, function, parameters)   \
	type __real_##function parameters; \
	type __wrap_##function parameters; \
	type __wrap_##function parameters

/* A function that gives @failure, with @err in errno. */
#define FALLIBLE(type, function, parameters, arguments, failure, err)                     \
	CALL(function)                                                                    \
	WRAP(type, function, parameters)                                                  \
	{                                                                                 \
		return inject_fails(&call_##function, err) ? (failure)                    \
							   : __real_##function arguments; \
	}

/* One that gives an object, or NULL. */
#define MAKER(function, parameters, arguments)                \
	CALL(function)                                        \
	WRAP(void *, function, parameters)                    \
	{                                                     \
		void *object = NULL;                          \
                                                              \
		if (!inject_fails(&call_##function, ENOMEM))  \
			object = __real_##function arguments; \
		live_objects += object != NULL;               \
		return object;                                \
	}

/* One that releases an object, and cannot fail. */
#define RELEASER(function)                      \
	WRAP(void, function, (void *object))    \
	{                                       \
		live_objects -= object != NULL; \
		__real_##function(object);      \
	}

/* events.c. For the wrapper of rdma_destroy_id(). */
void events_forget(struct rdma_cm_id *id);

#endif
