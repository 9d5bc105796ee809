#include "store/outline.h"

#include "base/varint.h"
#include "store/schema.h"

enum {
	MAX_CHILDREN = 16,
	MAX_DEPTH = 16,
};

struct key {
	int64_t kind, owner, member; // A name follows.
};

struct kl_error *kl_outline_is_current(struct kl_store *store, bool *ret)
{
	int64_t is_current;
	KL_TRY(kl_store_integers(
		store,
		"SELECT 1 FROM rocpd_metadata WHERE tag = '" KL_TAG_OUTLINE
		"' AND value = (SELECT ifnull(max(id), 0) FROM rocpd_api) || ' ' ||"
		" (SELECT ifnull(max(id), 0) FROM rocpd_op)",
		1, &is_current));
	*ret = is_current;
	return NULL;
}

static struct kl_error *add_root(struct kl_outline *outline, const struct kl_cursor *row)
{
	struct key key = { 0, kl_cursor_integer(row, 1), kl_cursor_integer(row, 2) };
	while (strcmp(kl_strand_kinds[key.kind], kl_cursor_text(row, 0)) != 0)
		if (++key.kind == KL_STRAND_KIND_COUNT)
			return NULL;
	KL_SCOPED(kl_buffer) struct kl_buffer bytes = { 0 };
	kl_buffer_add(&bytes, &key, sizeof(key));
	kl_buffer_add_text(&bytes, kl_cursor_text(row, 3));
	uint32_t number =
		bytes.failed ? 0 : kl_strings_intern(&outline->keys, bytes.items, bytes.count);
	if (!number ||
	    (number > outline->strands.count &&
	     !kl_vec_push(
		     &outline->strands,
		     (struct kl_strand){ key.kind, key.owner, key.member,
					 kl_strings_get(&outline->keys, number)->text + sizeof(key),
					 INT64_MAX, INT64_MIN })))
		return kl_error_nomem();
	struct kl_strand *strand = &outline->strands.items[number - 1];
	strand->start_ns = KL_MIN(strand->start_ns, kl_cursor_integer(row, 5));
	strand->end_ns = KL_MAX(strand->end_ns, kl_cursor_integer(row, 6));
	if (__builtin_add_overflow(strand->events, kl_cursor_integer(row, 7), &strand->events))
		strand->events = INT64_MAX;
	return kl_error_unless(kl_vec_push(&strand->roots, kl_cursor_integer(row, 4)));
}

struct kl_error *kl_outline_init(struct kl_outline *outline, struct kl_store *store)
{
	KL_SCOPED(kl_cursor_close) struct kl_cursor *row = NULL;
	KL_TRY(kl_cursor_open(store,
			      "SELECT kind, owner, member, name, root_id, start, \"end\", events"
			      " FROM kl_outline o CROSS JOIN kl_outline_node n ON n.id = root_id",
			      &row));
	while (kl_cursor_next(row))
		KL_TRY(add_root(outline, row));
	KL_TRY(kl_cursor_error(row));
	KL_TRY(kl_store_integers(
		store, "SELECT id FROM rocpd_string WHERE string = '" KL_DOMAIN_MARKER "'", 1,
		&outline->marker_id));
	KL_TRY(kl_cursor_open(store,
			      "SELECT start, first_end, \"end\", events, grain_ns, names, first_id,"
			      " last_id, children FROM kl_outline_node WHERE id = ?",
			      &outline->node));
	KL_TRY(kl_cursor_open(store, "SELECT summary FROM kl_outline_node WHERE id = ?",
			      &outline->summary));
	KL_TRY(kl_cursor_open(store, "SELECT copies FROM kl_outline_node WHERE id = ?",
			      &outline->copies));
	return kl_cursor_open(store,
			      "SELECT id, start, \"end\", CASE apiName_id WHEN ?5 THEN args_id"
			      " ELSE domain_id << 32 | apiName_id END FROM rocpd_api"
			      " WHERE id BETWEEN ?1 AND ?2 AND tid = ?4 AND pid = ?3",
			      &outline->calls);
}

void kl_outline_cleanup(struct kl_outline *outline)
{
	kl_vec_each (strand, &outline->strands)
		kl_vec_deinit(&strand->roots);
	kl_vec_deinit(&outline->strands);
	kl_strings_deinit(&outline->keys);
	kl_cursor_close(outline->node);
	kl_cursor_close(outline->summary);
	kl_cursor_close(outline->copies);
	kl_cursor_close(outline->calls);
	kl_vec_deinit(&outline->pieces);
}

const struct kl_strand *kl_outline_find(const struct kl_outline *outline, enum kl_strand_kind kind,
					int64_t owner, int64_t member)
{
	struct key key = { kind, owner, member };
	uint32_t number = kl_strings_find(&outline->keys, (const char *)&key, sizeof(key));
	return number ? &outline->strands.items[number - 1] : NULL;
}

struct walk {
	struct kl_outline *outline;
	const struct kl_strand *strand;
	struct kl_outline_walker *walker;
};

static struct kl_error *visit_blob(const struct walk *walk, struct kl_cursor *row, int64_t id)
{
	struct kl_pieces *pieces = &walk->outline->pieces;
	pieces->count = 0;
	KL_CURSOR_BIND(row, id);
	if (!kl_cursor_next(row))
		return kl_cursor_error(row);
	KL_TRY(kl_error_unless(kl_pieces_decode(pieces, kl_strand_has_readings(walk->strand->kind),
						kl_cursor_value(row, 0))));
	return walk->walker->visit(walk->walker, pieces);
}

static struct kl_error *visit_calls(const struct walk *walk, int64_t first_id, int64_t last_id)
{
	struct kl_pieces *pieces = &walk->outline->pieces;
	struct kl_cursor *row = walk->outline->calls;
	KL_CURSOR_BIND(row, first_id, last_id, walk->strand->owner, walk->strand->member,
		       walk->outline->marker_id);
	for (pieces->count = 0; kl_cursor_next(row);)
		KL_TRY(kl_error_unless(kl_vec_push(
			pieces,
			kl_piece_of_slice(kl_cursor_integer(row, 0), kl_cursor_integer(row, 1),
					  kl_cursor_integer(row, 2),
					  (uint64_t)kl_cursor_integer(row, 3)))));
	KL_TRY(kl_cursor_error(row));
	return walk->walker->visit(walk->walker, pieces);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it.
static struct kl_error *enter(const struct walk *walk, int64_t id, int depth)
{
	struct kl_cursor *row = walk->outline->node;
	KL_CURSOR_BIND(row, id);
	if (depth > MAX_DEPTH || !kl_cursor_next(row))
		return kl_cursor_error(row);
#define AT(column) kl_cursor_integer(row, column)
	struct kl_outline_node node = {
		AT(0), AT(1), AT(2), AT(3), (uint64_t)AT(4), (uint64_t)AT(5)
	};
	enum kl_outline_step step = walk->walker->judge(walk->walker, &node);
	if (step == KL_OUTLINE_SKIP)
		return NULL;
	if (step == KL_OUTLINE_SUMMARISE || !node.grain_ns)
		return visit_blob(walk, walk->outline->summary, id);
	if (AT(6) && walk->strand->kind == KL_STRAND_THREAD)
		return visit_calls(walk, AT(6), AT(7));
	struct kl_value list = kl_cursor_value(row, 8);
	if (!list.length)
		return visit_blob(walk, walk->outline->copies, id);
	int64_t children[MAX_CHILDREN];
	size_t count = 0;
	for (const char *at = list.bytes; at < list.bytes + list.length && count < MAX_CHILDREN;)
		children[count++] = (int64_t)kl_varint_take(&at, list.bytes + list.length);
	for (size_t i = 0; i < count; i++) {
		int64_t child = children[walk->walker->is_backwards ? count - 1 - i : i];
		KL_TRY(child < id ? enter(walk, child, depth + 1) : NULL);
	}
	return NULL;
}

struct kl_error *kl_outline_walk(struct kl_outline *outline, const struct kl_strand *strand,
				 struct kl_outline_walker *walker)
{
	size_t count = strand->roots.count;
	for (size_t i = 0; i < count; i++)
		KL_TRY(enter(&(struct walk){ outline, strand, walker },
			     strand->roots.items[walker->is_backwards ? count - 1 - i : i], 0));
	return NULL;
}

struct collector {
	struct kl_outline_walker walker;
	struct kl_stretch stretch;
	struct kl_pieces *pieces;
	bool wants_earlier;
	struct kl_piece earlier; // The last before the stretch; its count is 0 if there is none.
};

static enum kl_outline_step judge(struct kl_outline_walker *walker,
				  const struct kl_outline_node *node)
{
	const struct collector *collector = (struct collector *)walker;
	const struct kl_stretch *stretch = &collector->stretch;
	if (node->end_ns < stretch->start_ns)
		return collector->wants_earlier && (!collector->earlier.count ||
						    collector->earlier.end_ns < node->end_ns)
			       ? KL_OUTLINE_SUMMARISE
			       : KL_OUTLINE_SKIP;
	if (node->start_ns > stretch->end_ns)
		return KL_OUTLINE_SKIP;
	// What reaches back so far is long, and so is in the summary as it is.
	bool is_later = node->first_end_ns > stretch->end_ns &&
			(uint64_t)node->first_end_ns - (uint64_t)stretch->end_ns > node->grain_ns;
	return is_later || node->grain_ns <= stretch->grain_ns ? KL_OUTLINE_SUMMARISE
							       : KL_OUTLINE_OPEN;
}

static struct kl_error *keep(struct kl_outline_walker *walker, const struct kl_pieces *pieces)
{
	struct collector *collector = (struct collector *)walker;
	struct kl_piece *earlier = &collector->earlier;
	kl_vec_each (piece, pieces) {
		if (piece->end_ns < collector->stretch.start_ns) {
			if (collector->wants_earlier &&
			    (!earlier->count || piece->end_ns >= earlier->end_ns))
				*earlier = *piece;
		} else if (piece->start_ns <= collector->stretch.end_ns) {
			KL_TRY(kl_error_unless(kl_vec_push(collector->pieces, *piece)));
		}
	}
	return collector->pieces->count > collector->stretch.max_count
		       ? kl_error_new(KL_ERR_LARGE, "this stretch has more than %zu events",
				      collector->stretch.max_count)
		       : NULL;
}

struct kl_error *kl_outline_collect(struct kl_outline *outline, const struct kl_strand *strand,
				    struct kl_stretch stretch, struct kl_pieces *ret)
{
	bool has_readings = kl_strand_has_readings(strand->kind);
	// Readings are walked backwards, so that few nodes before the stretch are read.
	struct collector collector = { { judge, keep, has_readings }, stretch, ret, has_readings };
	ret->count = 0;
	KL_TRY(kl_outline_walk(outline, strand, &collector.walker));
	collector.earlier.low = collector.earlier.high = collector.earlier.last;
	KL_TRY(kl_error_unless((!collector.earlier.count || kl_vec_push(ret, collector.earlier)) &&
			       kl_pieces_sort(ret)));
	kl_pieces_coarsen(ret, has_readings, stretch.grain_ns);
	return NULL;
}
