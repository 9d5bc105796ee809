#include "record/confinement.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "record/lock.h"
#include "record/sample/sampler.h"
#include "record/sample/stacks.h"
#include "record/sandbox.h"
#include "record/space.h"
#include "stack/peek.h"

static void keep_file(uint32_t forbidden)
{
	KL_LOCKED();
	if (!kl_process_open())
		return;
	kl_space_lengthen();
	if (forbidden & KL_CALLS_WRITE && forbidden & KL_CALLS_REMAP)
		kl_space_map_ahead();
}

static void prepare(uint32_t forbidden)
{
	if (!kl_session_is_open())
		return;
	int saved_errno = errno;
	keep_file(forbidden);
	kl_stacks_read_modules();
	errno = saved_errno;
}

void kl_confinement_expect(void)
{
	prepare(0);
}

// Login programs and batch systems set every limit, and this one mostly to none.
void kl_confinement_expect_file_limit(const uint64_t *limit_bytes)
{
	int saved_errno = errno;
	uint64_t size_bytes;
	if (kl_session_is_open() &&
	    kl_peek(&(struct kl_peeker){ 0 }, (uintptr_t)limit_bytes, &size_bytes,
		    sizeof(size_bytes)) &&
	    size_bytes != RLIM_INFINITY)
		prepare(0);
	errno = saved_errno;
}

void kl_confinement_expect_few_descriptors(void)
{
	int saved_errno = errno;
	if (kl_session_is_open())
		kl_stacks_read_modules();
	errno = saved_errno;
}

void kl_confinement_expect_user(void)
{
	if (!kl_session_is_open())
		return;
	keep_file(0);
	// The child of a vfork has descriptors of its own, but its parent's memory.
	KL_LOCKED();
	if (kl_process->pid == getpid() && !geteuid())
		kl_access_share();
}

static void note_loss(enum kl_source source, const char *text)
{
	kl_session_note(source, KL_STATUS_INCOMPLETE, program_invocation_short_name, text);
}

void kl_confinement_expect_filter(uint32_t forbidden)
{
	forbidden &= ~kl_sandbox_forbidden;
	if (!kl_control || !forbidden)
		return;
	// Without the counter, each event may need clock_gettime.
	if (forbidden & KL_CALLS_CLOCK && !kl_control->settings.use_counter)
		forbidden |= KL_CALLS_BASIC;
	if (forbidden & KL_CALLS_BASIC)
		forbidden = UINT32_MAX;
	else if (forbidden & (KL_CALLS_WRITE | KL_CALLS_READ | KL_CALLS_REMAP))
		prepare(forbidden | kl_sandbox_forbidden);
	if (forbidden & KL_CALLS_THREAD && kl_session_hooks.python.be_alone)
		kl_session_hooks.python.be_alone();
	if (forbidden & KL_CALLS_BASIC) {
		note_loss(KL_SOURCE_PROCESSES,
			  " installed a seccomp filter that forbids system calls which recording "
			  "needs; from then on it and its children ran untraced");
		kl_session_leave();
	}
	// Other threads are on no slow path meanwhile, and see the change when they next are.
	KL_LOCKED();
	if (forbidden & KL_CALLS_SAMPLE && kl_sampler_stop())
		note_loss(
			KL_SOURCE_SAMPLES,
			" installed a seccomp filter that forbids timers or signals; from then on "
			"it and its children were not sampled");
	else if (forbidden & KL_CALLS_PERF)
		kl_sampler_stop_perf();
	// The lock is given back as it was taken.
	kl_sandbox_forbidden |= forbidden;
}

bool kl_confinement_admits(const char *program)
{
	if (!kl_sandbox_allows(KL_CALLS_JOIN)) {
		kl_session_note(KL_SOURCE_PROCESSES, KL_STATUS_UNTRACED, program ?: "",
				" was started under a seccomp filter that forbids system calls "
				"which joining a recording needs, and ran untraced");
		return false;
	}
	if (kl_sandbox_forbidden)
		kl_control->forbidden_calls |= kl_sandbox_forbidden;
	return true;
}

// A program cannot read its filters. Those of the whole job are at least as strict as its own.
void kl_confinement_inherit(void)
{
	uint32_t forbidden = kl_control->forbidden_calls & ~(uint32_t)KL_CALLS_JOIN;
	if (forbidden && kl_perf_count_filters() > kl_control->settings.seccomp_filters)
		kl_sandbox_forbidden |= forbidden;
}
