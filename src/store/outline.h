// Reads the outline of a trace, which finds the events of any stretch of a track without a scan.
#ifndef KL_STORE_OUTLINE_H
#define KL_STORE_OUTLINE_H

#include "base/strings.h"
#include "store/pieces.h"
#include "store/reader.h"

// A track. docs/trace-format.md says what its owner and its member are.
struct kl_strand {
	enum kl_strand_kind kind;
	int64_t owner, member;
	const char *name;
	int64_t start_ns, end_ns, events;
	KL_VEC(int64_t) roots;
};

struct kl_outline {
	KL_VEC(struct kl_strand) strands;
	struct kl_strings keys;
	struct kl_cursor *node, *summary, *copies, *calls;
	int64_t marker_id;
	struct kl_pieces pieces;
};

// False if the trace has none, or has had rows added or removed at the end since it was written.
struct kl_error *kl_outline_is_current(struct kl_store *store, bool *ret);

// The caller cleans up before it closes the store, after a failure too.
struct kl_error *kl_outline_init(struct kl_outline *outline, struct kl_store *store);
void kl_outline_cleanup(struct kl_outline *outline);

// Finds a track of slices, or gives NULL.
const struct kl_strand *kl_outline_find(const struct kl_outline *outline, enum kl_strand_kind kind,
					int64_t owner, int64_t member);

struct kl_outline_node {
	int64_t start_ns, first_end_ns, end_ns, events;
	uint64_t grain_ns, names;
};

enum kl_outline_step {
	KL_OUTLINE_SKIP,
	KL_OUTLINE_SUMMARISE,
	KL_OUTLINE_OPEN, // Go on to its children, or to its events.
};

struct kl_outline_walker {
	enum kl_outline_step (*judge)(struct kl_outline_walker *walker,
				      const struct kl_outline_node *node);
	// Gets all the pieces of one node.
	struct kl_error *(*visit)(struct kl_outline_walker *walker, const struct kl_pieces *pieces);
	bool is_backwards; // The nodes that were written last come first.
};

struct kl_error *kl_outline_walk(struct kl_outline *outline, const struct kl_strand *strand,
				 struct kl_outline_walker *walker);

struct kl_stretch {
	int64_t start_ns, end_ns; // Both are within it.
	uint64_t grain_ns;	  // With 0, each piece is one event.
	size_t max_count;	  // Of the pieces that are read. More is a KL_ERR_LARGE.
};

// Replaces the pieces with those that touch the stretch, sorted and coarsened. Readings begin with
// the last one before it.
struct kl_error *kl_outline_collect(struct kl_outline *outline, const struct kl_strand *strand,
				    struct kl_stretch stretch, struct kl_pieces *ret);

#endif
