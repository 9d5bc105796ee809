#include "record/sample/samples.h"

#include <sys/prctl.h>

#include "record/budget.h"
#include "record/lock.h"
#include "record/sandbox.h"
#include "record/title.h"

enum {
	// The rate halves after each so many, so the spool grows with the logarithm of the time.
	SAMPLES_PER_HALVING = 10000,
	MAX_HALVINGS = 16,
	WORD_BYTES = 5, // What a word becomes in a trace, roughly.
};

bool kl_samples_prepare(struct kl_samples *samples)
{
	if (kl_likely(samples->generation && samples->generation == kl_process->generation))
		return true;
	if (!samples->writer && !(samples->writer = kl_stack_writer_create()))
		return false;
	KL_LOCKED();
	if (!kl_process_open())
		return false;
	kl_stream_deinit(&samples->stream);
	samples->writer->history.count = 0;
	*samples = (struct kl_samples){ .writer = samples->writer,
					.generation = kl_process->generation,
					.number = ++kl_process->thread_count };
	return true;
}

static bool reserve(struct kl_samples *samples, size_t words)
{
	if (kl_likely(kl_stream_has_room(&samples->stream, words)))
		return true;
	if (!kl_process_may_grow())
		return false;
	KL_LOCKED();
	if (samples->generation != kl_process->generation ||
	    !kl_stream_grow(&samples->stream, KL_CHUNK_EVENTS, samples->number, words))
		return false;
	uint64_t new_words = samples->stream.earlier_words - samples->charged_words;
	samples->charged_words += new_words;
	kl_budget_charge((int64_t)new_words * WORD_BYTES);
	return true;
}

uint32_t kl_samples_stride(const struct kl_samples *samples)
{
	return 1U << KL_MIN(samples->late_count / SAMPLES_PER_HALVING, MAX_HALVINGS);
}

void kl_samples_write(struct kl_samples *samples, int32_t tid, const ucontext_t *context,
		      const struct kl_sample_record *records, size_t count)
{
	uint64_t ticks = kl_session_ticks();
	struct kl_registers registers = kl_registers_of(context);
	size_t words = kl_stack_writer_capture(samples->writer, &registers, 0);
	for (size_t i = 0; i < count; i++) {
		if (!words || !reserve(samples, words)) {
			kl_session_drop(KL_SOURCE_SAMPLES);
			continue;
		}
		struct kl_sample_record *record = (void *)(samples->stream.next + 2);
		*record = records[i];
		size_t frame_bytes =
			kl_stack_writer_put(samples->writer, &samples->stream, &record->stack);
		kl_stream_publish_long(&samples->stream, KL_RECORD_SAMPLE, (uint32_t)tid, ticks,
				       sizeof(*record) + frame_bytes);
	}
	samples->late_count += kl_control->limit != KL_LIMIT_NONE;
}

void kl_samples_name_thread(struct kl_samples *samples, int32_t tid)
{
	struct {
		uint64_t length;
		char text[KL_THREAD_NAME_BYTES];
	} record = { 0 };
	if (kl_sandbox_allows(KL_CALLS_NAME))
		prctl(PR_GET_NAME, record.text);
	kl_title_redact_thread_name(record.text);
	record.length = strlen(record.text);
	if (!reserve(samples, kl_record_words(sizeof(record))))
		return;
	memcpy(samples->stream.next + 2, &record, sizeof(record));
	kl_stream_publish_long(&samples->stream, KL_RECORD_SAMPLED_THREAD, (uint32_t)tid,
			       kl_session_ticks(), sizeof(record));
}
