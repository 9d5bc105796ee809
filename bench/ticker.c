// ticker SECONDS: wakes up each millisecond, and does nothing else.
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv)
{
	struct timespec due;
	clock_gettime(CLOCK_MONOTONIC, &due);
	for (int left = argc > 1 ? 1000 * atoi(argv[1]) : 0; left > 0; left--) {
		due.tv_nsec += 1000000;
		due.tv_sec += due.tv_nsec / 1000000000;
		due.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
	return 0;
}
