// Functions that use the processor for 0.2 s, and a `main` whose first argument chooses a program.
#include <string.h>
#include <time.h>

#define APART static __attribute__((noinline))

static volatile unsigned long sink;

static inline double used_s(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void spin(unsigned long steps)
{
	while (steps--)
		sink = sink * 3 + 1;
}

#define DEFINE_BURNER(name)                                                                        \
	APART void *name(void *unused)                                                             \
	{                                                                                          \
		for (double end_s = used_s() + 0.2; used_s() < end_s;)                             \
			spin(100000 + __LINE__);                                                   \
		return unused;                                                                     \
	}

struct program {
	const char *name;
	int (*run)(char **words);
};

#define DEFINE_MAIN(programs)                                                                      \
	int main(int count, char **words)                                                          \
	{                                                                                          \
		for (size_t i = 0; count > 1 && i < sizeof(programs) / sizeof(*(programs)); i++)   \
			if (!strcmp(words[1], (programs)[i].name))                                 \
				return (programs)[i].run(words) ? 1 : 0;                           \
		return 2;                                                                          \
	}
