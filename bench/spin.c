// A library that does some arithmetic, 30 calls deep, and can be interrupted for nothing.
#include <sys/mman.h>
#include <unistd.h>

#include "spool/perf.h"

static volatile uint64_t sink;

static KL_NOINLINE void descend(int depth)
{
	uint64_t value = sink;
	if (depth)
		descend(depth - 1);
	else
		for (int step = 0; step < 12000000; step++)
			value = value * value + 1;
	sink = value;
}

static void ignore(int number KL_UNUSED)
{
}

void spin(void), interrupt(bool is_on);

// The least that a sampler with perf events can cost at 1 kHz.
void interrupt(bool is_on)
{
	static void *event;
	signal(KL_PERF_SIGNAL, ignore);
	if (event)
		munmap(event, (size_t)getpagesize());
	event = is_on ? kl_perf_hold(kl_perf_open_signal(gettid(), 1000000, false)) : NULL;
}

void spin(void)
{
	descend(30);
}
