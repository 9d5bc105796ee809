// Finds the Python frames of a thread, which may have been stopped at any instruction. Each is
// given the address of something that its call of the evaluator keeps on the native stack.
#ifndef KL_STACK_PYTHON_H
#define KL_STACK_PYTHON_H

#include "base/hash.h"
#include "stack/python_code.h"
#include "stack/unwind.h"

enum {
	KL_CODE_BUCKETS = 1024,
	KL_CACHED_FRAMES = 1024,
};

// Of the counts that rise when a code object is freed, the one for this address.
static inline size_t kl_code_bucket(uintptr_t code)
{
	return kl_hash_word(code) % KL_CODE_BUCKETS;
}

struct kl_python_frame {
	uint64_t frame;
	uintptr_t anchor; // Or 0.
};

// Both ids are of the thread to be read. Either may be 0.
struct kl_thread_ids {
	uintptr_t pthread, tid;
};

// For one thread at a time. It starts zeroed, but for the host and the peeker of `code`.
struct kl_python_walker {
	struct kl_code_reader code;
	const _Atomic uint32_t *free_counts; // By bucket. Without them, nothing is cached.
	uintptr_t state;		     // The last one that had frames.

	struct {
		uintptr_t code, instruction;
		uint64_t frame, free_count;
	} cache[KL_CACHED_FRAMES];

	bool is_cut;
	size_t count;
	struct kl_python_frame frames[KL_MAX_FRAMES]; // Innermost first.
};

// `native` has the same thread's native frames.
void kl_python_walk(struct kl_python_walker *walker, const struct kl_interpreter *interpreter,
		    struct kl_thread_ids ids, const struct kl_unwinder *native);

#endif
