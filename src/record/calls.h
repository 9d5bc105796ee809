// The hot path: the beginning and the end of a call, on a claimed thread.
#ifndef KL_RECORD_CALLS_H
#define KL_RECORD_CALLS_H

#include "record/tree.h"

KL_EXPORT void kl_call_enter_slowly(struct kl_thread *thread, uint32_t name, enum kl_source source);
KL_EXPORT void kl_call_exit_slowly(struct kl_thread *thread, uint32_t name, enum kl_source source,
				   uint64_t ticks);

KL_INLINE void kl_call_enter(struct kl_thread *thread, uint32_t name, enum kl_source source)
{
	struct kl_node *node = kl_tree_guess(&thread->tree, name);
	if (node)
		kl_tree_enter(&thread->tree, node, kl_thread_ticks(thread));
	else
		kl_call_enter_slowly(thread, name, source);
}

// Folds the call or publishes it in one word, if either is possible.
KL_INLINE bool kl_call_try_close(struct kl_thread *thread, struct kl_node *node, uint64_t ticks)
{
	uint64_t duration = ticks - node->start_ticks, gap = ticks - thread->last_ticks;
	// Unless the user says otherwise, a call with a record inside it is not folded, so that
	// each row has its ancestors.
	if (duration < thread->fold_ticks && (duration < gap || duration < thread->min_ticks)) {
		kl_tree_fold(node, duration);
		return true;
	}
	if (kl_unlikely((duration | gap | node->index) > KL_CALL_FIELD_MASK ||
			thread->stream.next == thread->stream.end))
		return false;
	thread->last_ticks = ticks;
	thread->published_calls++;
	kl_stream_publish(&thread->stream, kl_record_call(node->index, duration, gap), 1);
	return true;
}

// Ends the latest open call with this name. There may be none: it may have begun before a start.
KL_INLINE void kl_call_exit(struct kl_thread *thread, uint32_t name, enum kl_source source)
{
	uint64_t ticks = kl_thread_ticks(thread);
	struct kl_node *node = thread->tree.current;
	if (kl_likely(node->name == name && kl_call_try_close(thread, node, ticks)))
		kl_tree_leave(&thread->tree, node, ticks);
	else
		kl_call_exit_slowly(thread, name, source, ticks);
}

// Whether the end of a call with this name would be taken for that of an open one.
KL_EXPORT bool kl_call_is_open(const struct kl_thread *thread, uint32_t name);

// Makes the latest open call with this name the current node, and returns it; or NULL.
struct kl_node *kl_call_unwind(struct kl_thread *thread, uint32_t name, uint64_t ticks);

// Ends all open calls and regions, for a stop.
void kl_calls_cut(struct kl_thread *thread, uint64_t ticks);

#endif
