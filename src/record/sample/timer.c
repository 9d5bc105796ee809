#include "record/sample/timer.h"

#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "spool/perf.h"

// From the kernel's include/linux/posix-timers_types.h.
enum {
	CPUCLOCK_PROF = 0,  // In the program and in the kernel.
	CPUCLOCK_VIRT = 1,  // In the program.
	CPUCLOCK_SCHED = 2, // As the first, but not by ticks.
	CPUCLOCK_PERTHREAD = 4,
};

static clockid_t clock_of(int32_t tid, unsigned kind)
{
	return (clockid_t)(~(unsigned)tid << 3 | CPUCLOCK_PERTHREAD | kind);
}

static int64_t read_ns(int32_t tid, unsigned kind)
{
	struct timespec time = { 0 };
	syscall(SYS_clock_gettime, clock_of(tid, kind), &time);
	return time.tv_sec * KL_NS_PER_S + time.tv_nsec;
}

struct kl_tick_times kl_timer_read(int32_t tid)
{
	int64_t user_ns = read_ns(tid, CPUCLOCK_VIRT);
	return (struct kl_tick_times){ user_ns, read_ns(tid, CPUCLOCK_PROF) - user_ns };
}

int64_t kl_timer_read_exactly(int32_t tid)
{
	return read_ns(tid, CPUCLOCK_SCHED);
}

int64_t kl_timer_tick_ns(void)
{
	struct timespec tick = { 0 };
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	return tick.tv_nsec;
}

// Later kernels leave such a timer's signal until the thread returns to the program. Earlier ones
// send it from the tick, perhaps as the thread is about to sleep.
bool kl_timer_sees_kernel(void)
{
#if defined(__x86_64__)
	const unsigned first_version = 5009;
#else
	const unsigned first_version = 5016;
#endif
	static unsigned version;
	struct utsname system;
	if (!version && !uname(&system)) {
		const char *at = system.release;
		for (unsigned part = 0; part < 2; part++, at += *at == '.') {
			unsigned number = 0;
			for (; *at >= '0' && *at <= '9'; at++)
				number = 10 * number + (unsigned)(*at - '0');
			version = 1000 * version + number;
		}
	}
	return version >= first_version;
}

int kl_timer_create(int32_t tid, void *value)
{
	struct sigevent event = { .sigev_value.sival_ptr = value,
				  .sigev_signo = KL_TICK_SIGNAL,
				  .sigev_notify = SIGEV_THREAD_ID,
				  ._sigev_un._tid = tid };
	int timer;
	clockid_t clock = clock_of(tid, kl_timer_sees_kernel() ? CPUCLOCK_PROF : CPUCLOCK_VIRT);
	return syscall(SYS_timer_create, clock, &event, &timer) ? -1 : timer;
}

void kl_timer_set(int timer, int64_t interval_ns)
{
	struct timespec interval = { 0, interval_ns };
	syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){ interval, interval }, NULL);
}

void kl_timer_destroy(int timer)
{
	syscall(SYS_timer_delete, timer);
}
