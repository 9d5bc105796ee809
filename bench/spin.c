// Prints the seconds that some steps of arithmetic take, 30 calls deep. Takes the number of steps.
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

static volatile uint64_t sink;

static KL_NOINLINE void descend(int depth, long steps)
{
	uint64_t value = sink;
	if (depth)
		descend(depth - 1, steps);
	else
		while (steps--)
			value = value * value + 1;
	sink = value;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	int64_t start_ns = kl_now_ns();
	descend(30, atol(argv[1]));
	printf("%f\n", (double)(kl_now_ns() - start_ns) / 1e9);
	return 0;
}
