// A node's grain is a 32nd of the time from its first end to its last, and its summary is its
// events, coarsened to that. A leaf of calls finds them in rocpd_api, unless most rows among them
// are other threads'. Other leaves have copies of their events.
#include "store/outliner.h"

#include <math.h>
#include <stdio.h>

#include "base/varint.h"

enum {
	FANOUT = 16,
	GRAINS = 32,
	MAX_EXACT_EVENTS = 48, // A leaf with no more is its own summary.
	MAX_ROWS_PER_EVENT = 3,
	// Beyond this, as with many threads at once, all trees are finished.
	MAX_HELD_BYTES = 24 << 20,
};

struct node {
	int64_t start_ns, first_end_ns, end_ns, events;
	uint64_t names;
};

// The nodes that have no parent yet.
struct level {
	struct node whole;
	size_t count;
	int64_t last_id;
	struct kl_buffer ids, summaries;
};

struct key {
	int64_t kind, owner, member; // A name follows.
};

struct kl_sapling {
	struct kl_pieces leaf;
	struct key key;
	const char *name;
	KL_VEC(struct level) levels;
};

static bool check(struct kl_outliner *outliner, bool has_memory)
{
	if (!has_memory)
		kl_writer_fail(outliner->writer, kl_error_nomem());
	return has_memory;
}

static struct kl_value blob(const struct kl_buffer *bytes)
{
	return bytes && bytes->count ? (struct kl_value){ KL_TYPE_BLOB, .bytes = bytes->items,
							  .length = bytes->count }
				     : kl_null();
}

static uint64_t grain_of(const struct node *node)
{
	return ((uint64_t)node->end_ns - (uint64_t)node->first_end_ns) / GRAINS + 1;
}

static void join(struct node *whole, const struct node *part)
{
	*whole = !whole->events ? *part
				: (struct node){ KL_MIN(whole->start_ns, part->start_ns),
						 KL_MIN(whole->first_end_ns, part->first_end_ns),
						 KL_MAX(whole->end_ns, part->end_ns),
						 whole->events + part->events,
						 whole->names | part->names };
}

// Where the events of a node are.
struct contents {
	int64_t first_id, last_id;
	const struct kl_buffer *children, *copies;
};

// Coarsens the sorted pieces, writes their node, and adds it to its level.
static void write_node(struct kl_outliner *outliner, struct kl_sapling *sapling, size_t height,
		       const struct node *node, uint64_t grain_ns, struct kl_pieces *pieces,
		       struct contents contents)
{
	bool has_readings = kl_strand_has_readings(sapling->key.kind);
	kl_pieces_coarsen(pieces, has_readings, grain_ns);
	outliner->summary.count = 0;
	if (!check(outliner, kl_pieces_encode(pieces, has_readings, &outliner->summary) &&
				     (height < sapling->levels.count ||
				      kl_vec_push(&sapling->levels, (struct level){ 0 }))))
		return;
	struct level *level = &sapling->levels.items[height];
	level->last_id = KL_WRITE_ROW(
		outliner->writer, KL_TABLE_OUTLINE_NODE, 0, kl_integer(node->start_ns),
		kl_integer(node->first_end_ns), kl_integer(node->end_ns), kl_integer(node->events),
		kl_integer((int64_t)grain_ns), kl_integer((int64_t)node->names),
		kl_integer(contents.first_id), kl_integer(contents.last_id),
		blob(contents.children), blob(&outliner->summary), blob(contents.copies));
	char id[KL_VARINT_MAX_BYTES];
	size_t before = level->summaries.capacity;
	kl_buffer_add(&level->ids, id, kl_varint_put(id, (uint64_t)level->last_id));
	kl_buffer_add(&level->summaries, outliner->summary.items, outliner->summary.count);
	check(outliner, !level->ids.failed && !level->summaries.failed);
	outliner->held_bytes += level->summaries.capacity - before;
	join(&level->whole, node);
	level->count++;
}

static void write_parent(struct kl_outliner *outliner, struct kl_sapling *sapling, size_t height)
{
	struct level level = sapling->levels.items[height];
	struct kl_pieces *pieces = &outliner->pieces;
	pieces->count = 0;
	if (check(outliner, kl_pieces_decode(pieces, kl_strand_has_readings(sapling->key.kind),
					     blob(&level.summaries)) &&
				    kl_pieces_sort(pieces)))
		write_node(outliner, sapling, height + 1, &level.whole, grain_of(&level.whole),
			   pieces, (struct contents){ .children = &level.ids });
	level.ids.count = level.summaries.count = 0;
	sapling->levels.items[height] =
		(struct level){ .ids = level.ids, .summaries = level.summaries };
}

static void write_leaf(struct kl_outliner *outliner, struct kl_sapling *sapling)
{
	struct kl_pieces *leaf = &sapling->leaf;
	if (!leaf->count)
		return;
	bool has_readings = kl_strand_has_readings(sapling->key.kind),
	     is_exact = leaf->count <= MAX_EXACT_EVENTS;
	struct contents contents = { 0 };
	if (!is_exact && sapling->key.kind == KL_STRAND_THREAD &&
	    kl_vec_last(leaf).id - leaf->items->id < MAX_ROWS_PER_EVENT * (int64_t)leaf->count)
		contents = (struct contents){ leaf->items->id, kl_vec_last(leaf).id };
	check(outliner, kl_pieces_sort(leaf));
	if (!is_exact && !contents.first_id) {
		outliner->copies.count = 0;
		check(outliner, kl_pieces_encode(leaf, has_readings, &outliner->copies));
		contents.copies = &outliner->copies;
	}
	struct node node = { INT64_MAX, leaf->items->end_ns, kl_vec_last(leaf).end_ns,
			     (int64_t)leaf->count };
	for (const struct kl_piece *piece = leaf->items; piece < leaf->items + leaf->count;
	     piece++) {
		node.start_ns = KL_MIN(node.start_ns, piece->start_ns);
		node.names |= has_readings ? 0 : kl_slice_name_bit(piece->name);
	}
	write_node(outliner, sapling, 0, &node, is_exact ? 0 : grain_of(&node), leaf, contents);
	leaf->count = 0;
	for (size_t height = 0;
	     height < sapling->levels.count && sapling->levels.items[height].count == FANOUT;)
		write_parent(outliner, sapling, height++);
}

static void empty(struct kl_outliner *outliner, struct kl_sapling *sapling)
{
	kl_vec_each (level, &sapling->levels) {
		outliner->held_bytes -= level->summaries.capacity;
		kl_buffer_cleanup(&level->ids);
		kl_buffer_cleanup(&level->summaries);
	}
	outliner->held_bytes -= sapling->leaf.capacity * sizeof(*sapling->leaf.items);
	kl_vec_deinit(&sapling->levels);
	kl_vec_deinit(&sapling->leaf);
}

static void forget_all(struct kl_outliner *outliner)
{
	kl_vec_each (sapling, &outliner->saplings) {
		empty(outliner, *sapling);
		free(*sapling);
	}
	kl_vec_deinit(&outliner->saplings);
	kl_strings_deinit(&outliner->keys);
	outliner->keys = (struct kl_strings){ 0 };
	outliner->calls = NULL;
	outliner->held_bytes = 0;
}

static void write_root(struct kl_outliner *outliner, struct kl_sapling *sapling)
{
	write_leaf(outliner, sapling);
	for (size_t height = 0; height < sapling->levels.count; height++) {
		const struct level *level = &sapling->levels.items[height];
		if (level->count == 1 && height + 1 == sapling->levels.count)
			KL_WRITE_ROW(outliner->writer, KL_TABLE_OUTLINE, 0,
				     kl_text(kl_strand_kinds[sapling->key.kind]),
				     kl_integer(sapling->key.owner),
				     kl_integer(sapling->key.member), kl_text(sapling->name),
				     kl_integer(level->last_id));
		else if (level->count)
			write_parent(outliner, sapling, height);
	}
}

void kl_outliner_finish(struct kl_outliner *outliner)
{
	kl_vec_each (sapling, &outliner->saplings)
		write_root(outliner, *sapling);
	forget_all(outliner);
}

// A track of a thread has no name, so its key is all of its text.
static void finish_one(struct kl_outliner *outliner, struct key key)
{
	uint32_t number = kl_strings_find(&outliner->keys, (const char *)&key, sizeof(key));
	if (!number || number > outliner->saplings.count)
		return;
	write_root(outliner, outliner->saplings.items[number - 1]);
	empty(outliner, outliner->saplings.items[number - 1]);
}

// NULL when out of memory.
static struct kl_sapling *find_sapling(struct kl_outliner *outliner, struct key key,
				       struct kl_value name)
{
	struct kl_buffer *bytes = &outliner->key;
	bytes->count = 0;
	kl_buffer_add(bytes, &key, sizeof(key));
	kl_buffer_add(bytes, name.bytes, name.length);
	uint32_t number =
		bytes->failed ? 0 : kl_strings_intern(&outliner->keys, bytes->items, bytes->count);
	if (number <= outliner->saplings.count)
		return number ? outliner->saplings.items[number - 1] : NULL;
	struct kl_sapling *sapling = calloc(1, sizeof(*sapling));
	if (!sapling || !kl_vec_push(&outliner->saplings, sapling)) {
		free(sapling);
		return NULL;
	}
	sapling->key = key;
	sapling->name = kl_strings_get(&outliner->keys, number)->text + sizeof(key);
	outliner->held_bytes += 4 * sizeof(*sapling) + name.length;
	return sapling;
}

// Returns the leaf, or NULL.
static struct kl_pieces *add(struct kl_outliner *outliner, struct key key, struct kl_value name,
			     struct kl_piece piece)
{
	if (kl_writer_failed(outliner->writer))
		return NULL;
	struct kl_sapling *sapling = find_sapling(outliner, key, name);
	if (!check(outliner, sapling))
		return NULL;
	struct kl_pieces *leaf = &sapling->leaf;
	if (leaf->count == KL_OUTLINE_LEAF_EVENTS)
		write_leaf(outliner, sapling);
	size_t before = leaf->capacity;
	check(outliner, kl_vec_push(leaf, piece));
	outliner->held_bytes += (leaf->capacity - before) * sizeof(piece);
	if (outliner->held_bytes <= MAX_HELD_BYTES)
		return leaf;
	kl_outliner_finish(outliner);
	return NULL;
}

void kl_outliner_add_any_call(struct kl_outliner *outliner, int64_t pid, int64_t tid,
			      struct kl_piece call)
{
	outliner->pid = pid;
	outliner->tid = tid;
	outliner->calls =
		add(outliner, (struct key){ KL_STRAND_THREAD, pid, tid }, kl_text(""), call);
}

static int64_t integer_of(struct kl_value value)
{
	return value.type == KL_TYPE_INTEGER ? value.integer : 0;
}

static double real_of(struct kl_value value)
{
	if (value.type != KL_TYPE_TEXT)
		return value.type == KL_TYPE_REAL      ? value.real
		       : value.type == KL_TYPE_INTEGER ? (double)value.integer
						       : NAN;
	char text[40], *rest;
	snprintf(text, sizeof(text), "%.*s", (int)KL_MIN(value.length, sizeof(text)), value.bytes);
	double real = strtod(text, &rest);
	return rest > text ? real : NAN;
}

static void add_reading(struct kl_outliner *outliner, struct key key, struct kl_value name,
			int64_t start_ns, int64_t end_ns, double value)
{
	if (isfinite(value) && name.type == KL_TYPE_TEXT)
		add(outliner, key, name,
		    (struct kl_piece){ start_ns, KL_MAX(start_ns, end_ns), 1, 1, .low = value,
				       value, value });
}

void kl_outliner_add_row(struct kl_outliner *outliner, enum kl_table table, int64_t id,
			 const struct kl_value *row)
{
#define AT(column) integer_of(row[column])
	struct kl_value none = kl_text("");
	if (table == KL_TABLE_OP) {
		add(outliner, (struct key){ KL_STRAND_QUEUE, AT(0), AT(1) }, none,
		    kl_piece_of_slice(id, AT(3), AT(4), kl_slice_name(AT(6), AT(5))));
	} else if (table == KL_TABLE_SAMPLE) {
		int64_t start_ns = (int64_t)((uint64_t)AT(2) - (uint64_t)AT(6));
		add(outliner, (struct key){ KL_STRAND_SAMPLES, AT(0), AT(1) }, none,
		    kl_piece_of_slice(id, KL_MIN(start_ns, AT(2)), AT(2),
				      kl_slice_name(AT(4), AT(3))));
	} else if (table == KL_TABLE_THREAD) {
		finish_one(outliner, (struct key){ KL_STRAND_THREAD, AT(0), AT(1) });
		finish_one(outliner, (struct key){ KL_STRAND_SAMPLES, AT(0), AT(1) });
	} else if (table == KL_TABLE_COUNTER) {
		add_reading(outliner, (struct key){ KL_STRAND_COUNTER, AT(0), AT(3) }, none, AT(2),
			    AT(2), real_of(row[4]));
	} else if (table == KL_TABLE_MEMORY) {
		add_reading(outliner, (struct key){ KL_STRAND_MEMORY, AT(1), AT(0) }, none, AT(2),
			    AT(2), real_of(row[4]));
	} else if (table == KL_TABLE_USAGE) {
		struct key key = { KL_STRAND_USAGE, AT(0) };
		add_reading(outliner, key, kl_text("CPU %"), AT(1), AT(2),
			    100 * real_of(row[3]) / (real_of(row[2]) - real_of(row[1])));
		add_reading(outliner, key, kl_text("resident bytes"), AT(1), AT(2),
			    real_of(row[4]));
	} else {
		bool is_cpu = row[0].length == 3 && !memcmp(row[0].bytes, "cpu", 3);
		add_reading(outliner, (struct key){ is_cpu ? KL_STRAND_CPU : KL_STRAND_GPU, AT(1) },
			    row[2], AT(3), AT(4), real_of(row[5]));
	}
}

void kl_outliner_deinit(struct kl_outliner *outliner)
{
	forget_all(outliner);
	kl_vec_deinit(&outliner->pieces);
	kl_buffer_cleanup(&outliner->key);
	kl_buffer_cleanup(&outliner->summary);
	kl_buffer_cleanup(&outliner->copies);
}
