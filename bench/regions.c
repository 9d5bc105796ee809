// Prints the nanoseconds that one turn of a loop takes: with two clock reads, a region, or a call
// that is traced when this is built with -pg or -finstrument-functions.
#include <kernlight/kernlight.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

static volatile uint64_t sink;

static KL_NOINLINE void callee(void)
{
	__asm__ volatile("");
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	long count = atol(argv[2]);
	int64_t start_ns = kl_now_ns();
	if (!strcmp(argv[1], "clock")) {
		for (long i = 0; i < count; i++) {
			sink = kl_read_counter();
			sink = kl_read_counter();
		}
	} else if (!strcmp(argv[1], "region")) {
		for (long i = 0; i < count; i++) {
			KL_REGION_BEGIN("region");
			KL_REGION_END();
		}
	} else {
		for (long i = 0; i < count; i++)
			callee();
	}
	printf("%f\n", (double)(kl_now_ns() - start_ns) / (double)count);
	return 0;
}
