/* SPDX-License-Identifier: MIT */
/*
 * The floors for shared memory, between two processes on the first and the last CPU that it has.
 *
 * usage: floor-shm line|copy MILLISECONDS
 *
 * "line" hands one cache line to and fro, and prints the median time one way, in microseconds.
 * "copy" prints how many bytes in a second process_vm_readv() moves, 1 MiB at a time.
 */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/message.h"
#include "common/parse.h"
#include "common/histogram.h"

#define MIB (1 << 20)
/* To read the clock takes as long as a trip does, so that is done for many at once. */
#define TRIPS 100

static _Alignas(4096) uint8_t buffer[MIB];

static void check(bool good, const char *what)
{
	if (!good)
		exit(tool_perror(errno, "%s", what));
}

static void pin(bool last)
{
	cpu_set_t set;
	int cpu = last ? CPU_SETSIZE - 1 : 0;

	check(!sched_getaffinity(0, sizeof(set), &set), "sched_getaffinity");
	while (!CPU_ISSET(cpu, &set))
		cpu += last ? -1 : 1;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	check(!sched_setaffinity(0, sizeof(set), &set), "sched_setaffinity");
}

static void hand_over(atomic_bool *turn, bool own)
{
	atomic_store_explicit(turn, !own, memory_order_release);
	while (*turn != own)
		;
}

static double time_line(atomic_bool *turn, double until)
{
	static struct histogram times;
	double began;

	while ((began = tool_now()) < until) {
		for (int i = 0; i < TRIPS; i++)
			hand_over(turn, true);
		histogram_add(&times, (uint64_t)((tool_now() - began) * 1e9));
	}
	return histogram_quantile(&times, 0.5) / (2000 * TRIPS);
}

static double time_copy(pid_t peer, double until)
{
	const struct iovec all = { buffer, sizeof(buffer) };
	double began = tool_now();
	int count = 0;

	for (; tool_now() < until; count++)
		check(process_vm_readv(peer, &all, 1, &all, 1, 0) == MIB, "process_vm_readv");
	return (double)count * MIB / (tool_now() - began);
}

int main(int argc, char **argv)
{
	atomic_bool *turn = mmap(NULL, sizeof(*turn), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	double seconds, until;
	pid_t peer;

	tool_init("floor-shm");
	if (argc != 3)
		tool_usage_error("it takes two arguments; see its source");
	seconds = (double)tool_parse_number("the time", argv[2], 1, 60000) / 1000;
	check(turn != MAP_FAILED, "mmap");
	peer = fork();
	check(peer >= 0, "fork");
	pin(peer);
	memset(buffer, 1, sizeof(buffer));
	if (!peer) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;;)
			hand_over(turn, false);
	}
	while (!*turn)
		;
	until = tool_now() + seconds;
	printf("%g\n", strcmp(argv[1], "line") ? time_copy(peer, until) : time_line(turn, until));
	return kill(peer, SIGKILL);
}
