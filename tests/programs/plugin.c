// A library whose `work` spends its time in the function that NAME gives. Builds with names of one
// length differ in little else.
#include <time.h>

#ifndef NAME
#define NAME burn
#endif

static volatile unsigned long sink;

void work(void);

static __attribute__((noinline)) void NAME(void)
{
	for (int i = 0; i < 100000; i++)
		sink = sink * 3 + 1;
}

void work(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
		NAME();
}
