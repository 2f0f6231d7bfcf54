/* SPDX-License-Identifier: MIT */
/* usage: contract [PATTERN], where the pattern may hold * and ?. */
#include "harness.h"

#define MAX_TESTS 256
#define MAX_ROLES 32
#define TEST_LIMIT_S 120

static struct CMUnitTest tests[MAX_TESTS];
static size_t test_count;

static struct role {
	const char *name;
	int (*run)(const char *argument);
} roles[MAX_ROLES];
static size_t role_count;

/* A call that never returns ends the run, with the plan unfulfilled. */
static int start_watchdog(void **state)
{
	alarm(TEST_LIMIT_S);
	return 0;
}

void test_register(const char *name, CMUnitTestFunction function)
{
	if (test_count == MAX_TESTS)
		abort();
	tests[test_count++] = (struct CMUnitTest){
		.name = name,
		.test_func = function,
		.setup_func = start_watchdog,
		.teardown_func = ledger_close,
	};
}

void role_register(const char *name, int (*run)(const char *argument))
{
	if (role_count == MAX_ROLES)
		abort();
	roles[role_count++] = (struct role){ name, run };
}

static int play_role(const char *name, const char *argument)
{
	for (size_t i = 0; i < role_count; i++)
		if (!strcmp(name, roles[i].name))
			return roles[i].run(argument);
	return 1;
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc == 4 && !strcmp(argv[1], "--child"))
		return play_role(argv[2], argv[3]);
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests(program_invocation_short_name, tests, test_count, NULL,
				       NULL) != 0;
}
