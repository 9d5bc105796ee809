// Spends 60%, 30% and 10% of its time in three functions. Takes the seconds to run for, and a
// factor for the length of a round.
#include <stdlib.h>
#include <time.h>

enum {
	TENTH = 170000 // Steps. A round takes a few milliseconds, and keeps step with no timer.
};

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void spin(unsigned long steps)
{
	unsigned long value = sink;
	while (steps--)
		value = value * value + 1; // The hot line.
	sink = value;
}

#define DEFINE_SHARE(name, tenths)                                                                 \
	static __attribute__((noinline)) void name(unsigned long steps)                            \
	{                                                                                          \
		spin((tenths)*steps);                                                              \
	}

DEFINE_SHARE(sixty, 6)
DEFINE_SHARE(thirty, 3)
DEFINE_SHARE(ten, 1)

static __attribute__((noinline)) void round_of(unsigned long steps)
{
	sixty(steps);
	thirty(steps);
	ten(steps);
	sink++;
}

int main(int count, char **words)
{
	double seconds = count > 1 ? strtod(words[1], NULL) : 1;
	unsigned long factor = count > 2 ? strtoul(words[2], NULL, 10) : 1;
	for (unsigned long i = 0; (double)clock() < seconds * CLOCKS_PER_SEC; i++)
		round_of(factor * (TENTH / 2 + i * 7919 % TENTH));
	return 0;
}
