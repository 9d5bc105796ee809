#include "collect/courtesy.h"

#include <sys/resource.h>

#include "base/clock.h"

enum {
	// Long enough for the scheduler to have moved us to a free core, if there is one.
	WINDOW_MS = 16,
	MIN_PERCENT = 70,
	REST_FACTOR = 20,
	MAX_REST_MS = 2000,
};

void kl_courtesy_begin(struct kl_courtesy *courtesy)
{
	courtesy->is_on = true;
	courtesy->start_ns += kl_now_ns() - courtesy->paused_ns;
	courtesy->start_cpu_ns += kl_clock_ns(CLOCK_THREAD_CPUTIME_ID) - courtesy->paused_cpu_ns;
}

void kl_courtesy_end(struct kl_courtesy *courtesy)
{
	courtesy->is_on = false;
	courtesy->paused_ns = kl_now_ns();
	courtesy->paused_cpu_ns = kl_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

// A slow disk takes time from us too, but preempts nothing.
bool kl_courtesy_yields(struct kl_courtesy *courtesy)
{
	if (!courtesy->is_on)
		return false;
	int64_t now_ns = kl_now_ns(), wall_ns = now_ns - courtesy->start_ns;
	struct rusage usage;
	if (wall_ns >= WINDOW_MS * KL_NS_PER_MS && !getrusage(RUSAGE_THREAD, &usage)) {
		int64_t cpu_ns = kl_clock_ns(CLOCK_THREAD_CPUTIME_ID) - courtesy->start_cpu_ns;
		if (cpu_ns * 100 < wall_ns * MIN_PERCENT &&
		    usage.ru_nivcsw > courtesy->switches + 1)
			courtesy->resume_ns =
				now_ns + KL_MIN(REST_FACTOR * cpu_ns, MAX_REST_MS * KL_NS_PER_MS);
		courtesy->switches = usage.ru_nivcsw;
		courtesy->start_ns = now_ns;
		courtesy->start_cpu_ns += cpu_ns;
	}
	return now_ns < courtesy->resume_ns;
}
