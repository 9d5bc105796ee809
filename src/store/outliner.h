// Builds the outline of a trace while its rows are written: a tree for each track, in which every
// node has a summary of the events below it. Failures are kept in the writer.
#ifndef KL_STORE_OUTLINER_H
#define KL_STORE_OUTLINER_H

#include "base/strings.h"
#include "store/pieces.h"
#include "store/writer.h"

enum {
	KL_OUTLINE_LEAF_EVENTS = 1024
};

struct kl_sapling; // A tree that is not finished.

// It starts with its writer, and is otherwise zeroed.
struct kl_outliner {
	struct kl_writer *writer;
	struct kl_strings keys;
	KL_VEC(struct kl_sapling *) saplings; // By key.
	// The thread of the last call, and its leaf; or NULL.
	int64_t pid, tid;
	struct kl_pieces *calls;
	struct kl_pieces pieces;
	struct kl_buffer key, summary, copies;
	size_t held_bytes;
};

void kl_outliner_add_any_call(struct kl_outliner *outliner, int64_t pid, int64_t tid,
			      struct kl_piece call);

KL_INLINE void kl_outliner_add_call(struct kl_outliner *outliner, int64_t pid, int64_t tid,
				    struct kl_piece call)
{
	struct kl_pieces *leaf = outliner->calls;
	if (kl_likely(leaf && pid == outliner->pid && tid == outliner->tid &&
		      leaf->count < KL_MIN(leaf->capacity, KL_OUTLINE_LEAF_EVENTS)))
		leaf->items[leaf->count++] = call;
	else
		kl_outliner_add_any_call(outliner, pid, tid, call);
}

static inline bool kl_outliner_wants(enum kl_table table)
{
	return table == KL_TABLE_OP || table == KL_TABLE_SAMPLE || table == KL_TABLE_COUNTER ||
	       table == KL_TABLE_USAGE || table == KL_TABLE_MEMORY || table == KL_TABLE_MONITOR ||
	       table == KL_TABLE_THREAD;
}

// Takes the columns after the key, of a table that it wants. A thread's row finishes its trees.
void kl_outliner_add_row(struct kl_outliner *outliner, enum kl_table table, int64_t id,
			 const struct kl_value *row);

// Writes what is left of every tree. Later events start new ones.
void kl_outliner_finish(struct kl_outliner *outliner);

void kl_outliner_deinit(struct kl_outliner *outliner);

#endif
