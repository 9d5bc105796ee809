// A stream of samples. It is apart from the thread's events, which a sample may interrupt, and goes
// from a thread that has ended to a new one.
#ifndef KL_RECORD_SAMPLE_SAMPLES_H
#define KL_RECORD_SAMPLE_SAMPLES_H

#include "record/sample/stacks.h"

// A zeroed one is empty.
struct kl_samples {
	struct kl_stream stream;
	struct kl_stack_writer *writer;
	uint32_t generation, number;
	uint32_t late_count; // Samples since the size limit was reached.
	uint64_t charged_words;
};

// Makes the stream one of the process's current file. False if there is no space.
bool kl_samples_prepare(struct kl_samples *samples);

// Once the size limit is reached, only one sample in this many is taken.
uint32_t kl_samples_stride(const struct kl_samples *samples);

// Both write for the calling thread, which has this tid, to a prepared stream. The records are all
// of one stack.
void kl_samples_write(struct kl_samples *samples, int32_t tid, const ucontext_t *context,
		      const struct kl_sample_record *records, size_t count);
void kl_samples_name_thread(struct kl_samples *samples, int32_t tid);

#endif
