#include "record/sample/sampler.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"
#include "record/lock.h"
#include "record/sample/ledger.h"
#include "record/sample/samples.h"
#include "record/sample/signal.h"
#include "spool/journal.h"
#include "spool/perf.h"

enum {
	MAX_THREADS = 1 << 15,
	EXPECTED = -1, // In place of a tid.
	// The launcher wakes a paused process with a perf event. Without those, it must look
	// itself.
	PAUSED_CHECK_MS = 100,
};

struct slot {
	int32_t tid; // 0 if the slot is free.
	int timer;
	bool is_awake;
	struct kl_ledger ledger;
	struct kl_thread_start start;
	// Only the thread itself touches the rest.
	void *perf;
	int64_t tick_hz;     // The part of the rate that `perf` leaves to ticks.
	uint32_t generation; // Of the file in which the thread is named, and that `perf` is for.
	bool has_tried_perf;
	struct kl_samples samples;
};

// Transient memory.
static struct sampler {
	size_t slot_count;
	bool lacks_perf;
	struct slot slots[MAX_THREADS];
} * sampler;

static KL_FAST_TLS struct slot *own_slot;
static KL_FAST_TLS bool has_ended;
static pthread_key_t exit_key;

// These sanitizers hold signals back, and give a handler a context that is long gone.
extern void tsan_init(void) __asm__("__tsan_init") __attribute__((weak));
extern void msan_init(void) __asm__("__msan_init") __attribute__((weak));

static bool is_wanted(void)
{
	return sampler && kl_session_is_open() && kl_control->settings.sample_hz;
}

static bool may_use_perf(void)
{
	return kl_control->settings.use_perf && !sampler->lacks_perf;
}

static int64_t asked_hz(void)
{
	return KL_MAX(kl_control->settings.sample_hz, 1);
}

static int64_t period_ns(void)
{
	int64_t asked_ns = KL_NS_PER_S / asked_hz();
	return may_use_perf() ? asked_ns : KL_MAX(asked_ns, kl_timer_tick_ns());
}

void kl_sampler_publish(void)
{
	if (is_wanted() && kl_process->header)
		kl_process->header->sample_period_ns = (uint32_t)period_ns();
}

// Needs the lock, as do the next five.
static void wake(struct slot *slot)
{
	slot->is_awake = true;
	kl_ledger_start(&slot->ledger, slot->tid);
	// Any interval well below a tick's fires at each tick.
	kl_timer_set(slot->timer, KL_NS_PER_MS / 4);
}

static void put_to_sleep(struct slot *slot)
{
	slot->is_awake = false;
	bool must_look = is_wanted() &&
			 (!may_use_perf() || !kl_process_open() ||
			  kl_process->header->pid_namespace != kl_control->origin.pid_namespace);
	kl_timer_set(slot->timer, must_look ? PAUSED_CHECK_MS * KL_NS_PER_MS : 0);
}

void kl_sampler_wake(void)
{
	for (size_t i = 0; is_wanted() && kl_session_state.is_on && i < sampler->slot_count; i++)
		if (sampler->slots[i].tid > 0 && !sampler->slots[i].is_awake)
			wake(&sampler->slots[i]);
}

static struct slot *find_slot(int32_t tid)
{
	for (size_t i = 0; i < sampler->slot_count; i++)
		if (sampler->slots[i].tid == tid)
			return &sampler->slots[i];
	return tid || sampler->slot_count == MAX_THREADS ? NULL
							 : &sampler->slots[sampler->slot_count++];
}

// Returns the thread's slot, which is `spare` if it had none.
static struct slot *add(int32_t tid, struct slot *spare)
{
	// A slot with this tid may be of a thread that ended before its first tick.
	struct slot *slot = find_slot(tid);
	if (slot)
		kl_timer_destroy(slot->timer);
	else if (!(slot = spare ? spare : find_slot(0)))
		return NULL;
	slot->timer = kl_timer_create(tid, slot);
	slot->tid = slot->timer < 0 ? 0 : tid;
	if (slot->timer < 0) {
		if (errno != EINVAL)
			kl_session_note(KL_SOURCE_SAMPLES, KL_STATUS_INCOMPLETE, "",
					"a thread could get no timer, and was not sampled; raise "
					"`ulimit -i`");
		return NULL;
	}
	(kl_session_state.is_on ? wake : put_to_sleep)(slot);
	return slot;
}

static void adopt(struct slot *slot)
{
	own_slot = slot;
	if (slot)
		pthread_setspecific(exit_key, slot);
}

void kl_sampler_add_thread(void)
{
	if (is_wanted() && !has_ended && !(own_slot && own_slot->tid))
		adopt(add(kl_thread_id(), NULL));
}

static void stop_perf(struct slot *slot)
{
	kl_perf_release(kl_take(slot->perf));
	slot->has_tried_perf = false;
}

// A signal at a tick costs a third of one from a perf event, which needs two interrupts of its own.
// So ticks give as much of the rate as they can.
static int64_t rate_of_ticks(void)
{
	int64_t tick_hz = KL_NS_PER_S / KL_MAX(kl_timer_tick_ns(), 1);
	return kl_control->settings.only_perf ? 0 : KL_MIN(tick_hz, asked_hz());
}

static void start_perf(struct slot *slot)
{
	slot->has_tried_perf = true;
	slot->tick_hz = rate_of_ticks();
	int64_t perf_hz = asked_hz() - slot->tick_hz;
	if (!may_use_perf() || !perf_hz)
		return;
	if (kl_perf_is_safe(&kl_control->settings))
		slot->perf =
			kl_perf_hold(kl_perf_open_signal(slot->tid, KL_NS_PER_S / perf_hz, false));
	if (slot->perf)
		return;
	kl_session_note(KL_SOURCE_SAMPLES, KL_STATUS_NOTE, "",
			"a process could not open a perf event, as in a sandbox or for lack of "
			"descriptors or locked memory, and went on with timers");
	KL_LOCKED();
	sampler->lacks_perf = true;
	kl_sampler_publish();
}

static void take_sample(struct slot *slot, bool is_tick, const ucontext_t *context)
{
	if (!kl_samples_prepare(&slot->samples)) {
		kl_session_drop(KL_SOURCE_SAMPLES);
		return;
	}
	if (slot->generation != slot->samples.generation) {
		slot->generation = slot->samples.generation;
		kl_ledger_open(&slot->ledger, period_ns(), slot->start.function);
		stop_perf(slot);
		kl_samples_name_thread(&slot->samples, slot->tid);
	}
	struct kl_sample_rate rate = { slot->perf ? KL_NS_PER_S / asked_hz() : period_ns(),
				       slot->perf ? slot->tick_hz : asked_hz(), asked_hz(),
				       kl_samples_stride(&slot->samples) };
	struct kl_sample_record records[2];
	size_t count = kl_ledger_count(&slot->ledger, &rate, is_tick, records);
	if (count) {
		uint64_t start_ticks = kl_session_ticks();
		kl_samples_write(&slot->samples, slot->tid, context, records, count);
		kl_ledger_charge(&slot->ledger, rate.unit_ns, start_ticks);
	}
	if (!slot->has_tried_perf)
		start_perf(slot);
}

static bool take_signal(const siginfo_t *info, const ucontext_t *context)
{
	struct slot *slot = info->si_value.sival_ptr;
	bool is_tick = info->si_code == SI_TIMER && slot >= sampler->slots &&
		       slot < sampler->slots + MAX_THREADS;
	if (!is_tick && info->si_code != POLL_IN && info->si_code != POLL_HUP)
		return false;
	if (!has_ended && !(own_slot && own_slot->tid) && is_tick && slot->tid == kl_thread_id())
		adopt(slot);
	bool was_awake = own_slot && own_slot->is_awake;
	bool is_on = is_wanted() && kl_session_is_recording();
	if (was_awake && is_on && info->si_code != POLL_HUP) {
		take_sample(own_slot, is_tick, context);
		return true;
	}
	KL_LOCKED();
	kl_sampler_add_thread();
	if (own_slot && own_slot->tid && !(is_wanted() && kl_session_state.is_on)) {
		stop_perf(own_slot);
		put_to_sleep(own_slot);
	}
	return true;
}

static void end_thread(void *state)
{
	struct slot *slot = state;
	has_ended = true;
	if (!kl_take(own_slot) || !slot->tid)
		return;
	atomic_signal_fence(memory_order_seq_cst);
	stop_perf(slot);
	if (slot->generation && slot->generation == kl_process->generation)
		kl_samples_name_thread(&slot->samples, slot->tid);
	KL_LOCKED();
	kl_timer_destroy(slot->timer);
	struct kl_ledger next = slot->is_awake
					? kl_ledger_close(&slot->ledger, slot->start.function)
					: (struct kl_ledger){ 0 };
	*slot = (struct slot){ .ledger = next, .samples = slot->samples };
}

static void add_all_threads(void)
{
	long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
	uint64_t room[256];
	for (long size; (size = syscall(SYS_getdents64, fd, room, sizeof(room))) > 0;)
		for (long at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)((char *)room + at);
			int32_t tid = 0;
			for (const char *digit = entry->d_name; *digit >= '0'; digit++)
				tid = 10 * tid + *digit - '0';
			if (tid)
				add(tid, NULL);
			at += entry->d_reclen;
		}
	syscall(SYS_close, fd);
}

// The collector reads the stacks of blocked threads. Yama's ptrace_scope 1 lets only an ancestor do
// so, or a process that is named here. A fork does not inherit the name.
static void admit_collector(void)
{
	const struct kl_origin_facts *origin = &kl_control->origin;
	if (is_wanted() && kl_control->settings.sample_wall &&
	    kl_perf_count_filters() <= kl_control->settings.seccomp_filters &&
	    kl_read_pid_namespace() == origin->pid_namespace)
		prctl(PR_SET_PTRACER, (unsigned long)origin->collector_pid, 0, 0, 0);
}

void kl_sampler_start(void)
{
	if (!kl_control->settings.sample_hz)
		return;
	if (tsan_init || msan_init) {
		kl_session_note(KL_SOURCE_SAMPLES, KL_STATUS_UNTRACED,
				program_invocation_short_name,
				" is built with ThreadSanitizer or MemorySanitizer, and was not "
				"sampled");
		return;
	}
	if (!sampler && (pthread_key_create(&exit_key, end_thread) ||
			 !(sampler = kl_memory_create_transient(sizeof(*sampler)))))
		return;
	kl_signal_take(take_signal);
	admit_collector();
	kl_sampler_publish();
	add_all_threads();
	kl_sampler_add_thread();
}

void kl_sampler_enter_child(void)
{
	own_slot = NULL;
	if (!sampler)
		return;
	KL_LOCKED();
	// Before Linux 4.14, a fork does not wipe the memory.
	memset(sampler->slots, 0, sampler->slot_count * sizeof(struct slot));
	sampler->slot_count = 0;
	kl_signal_take(take_signal);
	kl_sampler_add_thread();
	admit_collector();
	// A child that only waits would have no file by which to be seen.
	if (is_wanted() && kl_control->settings.sample_wall)
		kl_process_open();
}

void *kl_sampler_expect_thread(struct kl_thread_start start)
{
	if (!is_wanted())
		return NULL;
	KL_LOCKED();
	struct slot *slot = find_slot(0);
	if (slot) {
		slot->tid = EXPECTED;
		slot->start = start;
	}
	return slot;
}

struct kl_thread_start kl_sampler_enter_thread(void *expected)
{
	struct slot *slot = expected;
	struct kl_thread_start start = slot->start;
	kl_signal_unblock();
	KL_LOCKED();
	slot->tid = 0;
	if (is_wanted())
		adopt(add(kl_thread_id(), slot));
	return start;
}

void kl_sampler_cancel_thread(void *expected)
{
	KL_LOCKED();
	((struct slot *)expected)->tid = 0;
}
