#include "record/budget.h"

#include "base/disk.h"
#include "spool/switch.h"

enum {
	// Larger chunks are no faster, and each one stalls its thread for longer.
	MAX_CHUNK_BYTES = 256 * 1024,
	// What a word of any record but a call's becomes in a trace, roughly.
	WORD_BYTES = 16,
	EMPTY_TRACE_BYTES = 200000, // Each table has a page.
	// A threshold is judged by the rows of at least this long, or by this many.
	PACE_INTERVAL_MS = 1000,
	PACE_ROWS = 20000,
};

static int64_t max_bytes(void)
{
	int64_t room_bytes = kl_control->room_bytes;
	return KL_MAX(KL_MIN(kl_control->settings.max_bytes, room_bytes), 0);
}

int64_t kl_budget_charge(int64_t size_bytes)
{
	int64_t spent_bytes = atomic_fetch_add(&kl_control->spent_bytes, size_bytes) + size_bytes;
	// The rest is for the chunks that are in use, and for the totals.
	if (spent_bytes + EMPTY_TRACE_BYTES > max_bytes() / 10 * 9)
		kl_switch_to_totals(kl_control, max_bytes() == kl_control->settings.max_bytes
							? KL_LIMIT_SIZE
							: KL_LIMIT_OUTPUT_DISK);
	return spent_bytes;
}

static int64_t charge(struct kl_thread *thread)
{
	uint64_t words = kl_stream_words(&thread->stream) - thread->charged_words;
	uint64_t calls = thread->published_calls;
	thread->charged_words += words;
	thread->published_calls = 0;
	kl_process->unpaced_calls += (int64_t)calls;
	return kl_budget_charge(
		(int64_t)(calls * KL_ROW_BYTES + (words - KL_MIN(calls, words)) * WORD_BYTES));
}

static uint64_t paced_ticks(int64_t spent_bytes)
{
	struct kl_control *control = kl_control;
	struct kl_pace *pace = &kl_process->pace;
	uint64_t elapsed_ticks = kl_session_ticks() - control->start_ticks;
	struct kl_pace_facts facts = { kl_process->unpaced_calls,
				       (int64_t)(elapsed_ticks / KL_MAX(control->ticks_per_ms, 1)),
				       spent_bytes, max_bytes(), control->folding_count };
	if (!pace->threshold_us || facts.new_rows >= PACE_ROWS ||
	    facts.elapsed_ms - pace->last_ms >= PACE_INTERVAL_MS) {
		kl_pace_update(pace, &facts);
		kl_process->unpaced_calls = 0;
	}
	uint64_t ticks = control->ticks_per_ms * (uint64_t)pace->threshold_us / 1000;
	kl_process->header->fold_ticks = KL_MAX(kl_process->header->fold_ticks, ticks);
	return ticks;
}

void kl_budget_update(struct kl_thread *thread)
{
	if (!kl_process->header || thread->generation != kl_process->generation)
		return;
	const struct kl_settings *settings = &kl_control->settings;
	int64_t spent_bytes = charge(thread);
	// The rate is known to 0.1%, and no call below the minimum may slip through.
	double minimum =
		(double)settings->min_duration_ns * (double)kl_control->ticks_per_ms * 1.001e-6;
	thread->min_ticks =
		kl_control->limit || settings->profile_only ? UINT64_MAX : (uint64_t)minimum;
	uint64_t paced = settings->all_calls ? 0 : paced_ticks(spent_bytes);
	thread->fold_ticks = KL_MAX(thread->min_ticks, paced);
}

size_t kl_budget_chunk_bytes(void)
{
	int64_t rows = max_bytes() / KL_ROW_BYTES / 64;
	return (size_t)KL_MIN(rows * (int64_t)sizeof(uint64_t), MAX_CHUNK_BYTES);
}

bool kl_budget_check_disk(int fd, size_t size_bytes)
{
	struct statvfs disk;
	if (fstatvfs(fd, &disk) || kl_disk_spare_bytes(&disk) >= 0)
		return true;
	kl_switch_to_totals(kl_control, KL_LIMIT_SPOOL_DISK);
	return !kl_disk_is_exhausted(&disk, (int64_t)size_bytes);
}
