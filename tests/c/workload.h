// Seeded events of every kind, through the recorder's own interfaces.
#ifndef KL_TESTS_WORKLOAD_H
#define KL_TESTS_WORKLOAD_H

#include "record/annotations.h"
#include "record/calls.h"
#include "record/gpu.h"
#include "record/names.h"
#include "support.h"

struct workload {
	uint64_t seed;
	int64_t steps, calls, regions, marks, counters, launches;
	struct kl_range open[4];
};

static inline uint32_t random_name(struct workload *work, enum kl_name_kind kind)
{
	const char *letter = &"abcdef"[random_below(&work->seed, 6)];
	return kl_name_of(kind, letter, 1);
}

// The device's clock is an hour ahead, and each op takes 100 ns.
static inline void launch_kernel(struct workload *work)
{
	static const struct kl_gpu_runtime runtime = { KL_SOURCE_OPENCL };
	static struct kl_gpu_function function = { &runtime, "launch" };
	if (!kl_gpu_call_begin(&function))
		return;
	uint64_t queued_ns = (uint64_t)(kl_now_ns() + 3600 * KL_NS_PER_S);
	struct kl_launch_record launch = { .device = kl_gpu_device("device", "platform", "", 0),
					   .queue = (uintptr_t)work,
					   .kernel = random_name(work, KL_NAME_KERNEL) };
	uint64_t correlation = kl_gpu_call_launched(&function, &launch);
	while ((uint64_t)(kl_now_ns() + 3600 * KL_NS_PER_S) < queued_ns + 200)
		continue;
	if (correlation)
		kl_gpu_op(&(struct kl_op_record){ correlation, queued_ns, queued_ns,
						  queued_ns + 100 });
	work->launches++;
}

static inline void toggle_range(struct workload *work)
{
	struct kl_range *range = &work->open[random_below(&work->seed, KL_COUNT(work->open))];
	kl_range_end(range);
	*range = kl_range_begin(random_name(work, KL_NAME_REGION), random_below(&work->seed, 3));
	work->regions++;
}

static inline void run_steps(struct workload *work, int depth);

static inline void make_call(struct workload *work, int depth)
{
	uint32_t name = random_name(work, KL_NAME_PYTHON);
	struct kl_thread *thread = kl_thread_claim(KL_SOURCE_PYTHON);
	if (thread) {
		kl_call_enter(thread, name, KL_SOURCE_PYTHON);
		kl_thread_release(thread);
	}
	run_steps(work, depth + 1);
	if ((thread = kl_thread_claim(KL_SOURCE_NONE))) {
		kl_call_exit(thread, name, KL_SOURCE_PYTHON);
		kl_thread_release(thread);
	}
	work->calls++;
}

static inline void run_steps(struct workload *work, int depth)
{
	while (work->steps-- > 0) {
		switch (depth > 3 ? 7 : random_below(&work->seed, depth ? 9 : 7)) {
		case 0:
		case 1:
			make_call(work, depth);
			break;
		case 2:
			kl_region_push("pushed");
			run_steps(work, depth + 1);
			kl_region_pop();
			work->regions++;
			break;
		case 3:
			toggle_range(work);
			break;
		case 4:
			kl_mark("mark");
			work->marks++;
			break;
		case 5:
			kl_counter("counter", 1);
			work->counters++;
			break;
		case 6:
			launch_kernel(work);
			break;
		default:
			return;
		}
	}
}

// Leaves the last ranges open, for another thread to end.
static inline void *run_workload(void *work)
{
	run_steps(work, 0);
	return NULL;
}

static inline void end_ranges(struct workload *work)
{
	for (size_t i = 0; i < KL_COUNT(work->open); i++)
		kl_range_end(&work->open[i]);
}

#endif
