// A library to preload. Each reading of the wall clock is an hour before the last.
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	static long steps;
	long status = syscall(SYS_clock_gettime, clock_id, tp);
	if (clock_id == CLOCK_REALTIME || clock_id == CLOCK_REALTIME_COARSE)
		tp->tv_sec -= 3600 * ++steps;
	return (int)status;
}
