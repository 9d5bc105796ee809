// OpenMP's parallel regions, through the tool interface of OpenMP 5, which LLVM's and Intel's
// runtimes have. Each thread of a team gets the region.
#include "record/markers/openmp_abi.h"
#include "record/markers/ranges.h"
#include "record/names.h"
#include "record/sample/stacks.h"

#define LABEL "omp parallel"

static const char domain;

// The runtime's own choice for ThreadSanitizer is loaded only if no other tool starts.
extern void tsan_init(void) __asm__("__tsan_init") __attribute__((weak));

// A region at the very end of another is begun by a jump, so its caller seems to be the runtime.
static uint32_t name_caller(const void *caller)
{
	uint32_t name = kl_stacks_name_place(KL_NAME_REGION, LABEL " in ", (uintptr_t)caller - 1);
	const char *file = name ? basename(kl_name_read(name).file) : "";
	static const char *const runtimes[] = { "libomp.", "libomp-", "libiomp5", "libgomp" };
	for (size_t i = 0; i < KL_COUNT(runtimes); i++)
		if (!strncmp(file, runtimes[i], strlen(runtimes[i])))
			return 0;
	return name;
}

static uint32_t name_region(const void *caller)
{
	static __thread struct {
		const void *caller;
		uint64_t unload_count;
		uint32_t name;
	} known[16];
	__auto_type entry = &known[kl_hash_word((uintptr_t)caller) % KL_COUNT(known)];
	uint64_t unload_count = kl_stacks_unload_count;
	if (caller && (entry->caller != caller || entry->unload_count != unload_count))
		*entry = (__typeof__(*entry)){ caller, unload_count, name_caller(caller) };
	return caller ? entry->name : 0;
}

static void push(uint64_t name)
{
	kl_ranges_push(&domain, (struct kl_label){ LABEL, strlen(LABEL), (uint32_t)name });
}

static void begin_parallel(uint64_t *task KL_UNUSED, const void *frame KL_UNUSED,
			   uint64_t *parallel, unsigned thread_count KL_UNUSED, int flags KL_UNUSED,
			   const void *caller)
{
	*parallel = name_region(caller);
	push(*parallel);
}

static void end_parallel(uint64_t *parallel KL_UNUSED, uint64_t *task KL_UNUSED,
			 int flags KL_UNUSED, const void *caller KL_UNUSED)
{
	kl_ranges_pop(&domain);
}

// A worker's task is marked while its region is open. The runtime may give a copy of that mark, so
// the thread counts too.
static __thread size_t open_task_count;

static void end_task(uint64_t *task)
{
	if (!task || !*task || !open_task_count)
		return;
	*task = false;
	open_task_count--;
	kl_ranges_pop(&domain);
}

static void follow_task(enum kl_ompt_endpoint endpoint, uint64_t *parallel, uint64_t *task,
			unsigned thread_count KL_UNUSED, unsigned index, int flags)
{
	if (endpoint == KL_OMPT_END) {
		end_task(task);
	} else if ((*task = index && parallel && !(flags & KL_OMPT_TASK_INITIAL))) {
		open_task_count++;
		push(*parallel);
	}
}

// A worker learns that its task has ended only when the next one comes. So its region ends where it
// reaches the closing barrier, which before OpenMP 5.1 is the implicit one with no address.
static void follow_barrier(enum kl_ompt_barrier kind, enum kl_ompt_endpoint endpoint,
			   uint64_t *parallel KL_UNUSED, uint64_t *task, const void *caller)
{
	if (endpoint == KL_OMPT_BEGIN &&
	    (kind == KL_OMPT_BARRIER_PARALLEL || (kind == KL_OMPT_BARRIER_IMPLICIT && !caller)))
		end_task(task);
}

static int initialize(void *(*look_up)(const char *name), int device KL_UNUSED,
		      uint64_t *data KL_UNUSED)
{
	int (*set_callback)(enum kl_ompt_event event, void *callback) =
		look_up("ompt_set_callback");
	if (!set_callback)
		return false;
	set_callback(KL_OMPT_PARALLEL_BEGIN, begin_parallel);
	set_callback(KL_OMPT_PARALLEL_END, end_parallel);
	set_callback(KL_OMPT_IMPLICIT_TASK, follow_task);
	set_callback(KL_OMPT_SYNC_REGION, follow_barrier);
	return true;
}

static void finalize(uint64_t *data KL_UNUSED)
{
}

KL_EXPORT struct kl_ompt_tool *ompt_start_tool(unsigned version, const char *runtime);

struct kl_ompt_tool *ompt_start_tool(unsigned version KL_UNUSED, const char *runtime KL_UNUSED)
{
	static struct kl_ompt_tool tool = { initialize, finalize };
	bool is_wanted =
		kl_session_is_open() && kl_control->settings.frameworks & KL_FRAMEWORK_OPENMP;
	return is_wanted && !tsan_init ? &tool : NULL;
}
