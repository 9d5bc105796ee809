#include "store/pieces.h"

#include "base/sort.h"
#include "base/varint.h"

enum {
	MAX_PIECE_BYTES = 8 * KL_VARINT_MAX_BYTES,
	MAX_HEIGHT = 256, // Deeper slices count as this deep.
};

const char *const kl_strand_kinds[KL_STRAND_KIND_COUNT] = { "thread", "samples", "queue", "counter",
							    "usage",  "memory",	 "gpu",	  "cpu" };

static inline bool is_before(const void *first, const void *second)
{
	const struct kl_piece *a = first, *b = second;
	return a->end_ns != b->end_ns ? a->end_ns < b->end_ns : a->start_ns > b->start_ns;
}

bool kl_pieces_sort(struct kl_pieces *pieces)
{
	for (size_t i = 1; i < pieces->count; i++)
		if (is_before(&pieces->items[i], &pieces->items[i - 1]))
			return kl_vec_sort(pieces, is_before);
	return true;
}

static uint32_t add_counts(uint32_t a, uint32_t b)
{
	return a + b < a ? UINT32_MAX : a + b;
}

static void coarsen_readings(struct kl_pieces *pieces, uint64_t grain_ns)
{
	struct kl_piece *run = pieces->items;
	for (const struct kl_piece *piece = run + 1; piece < pieces->items + pieces->count;
	     piece++) {
		if ((uint64_t)piece->end_ns - (uint64_t)run->start_ns >= grain_ns ||
		    piece->start_ns < run->start_ns) {
			*++run = *piece;
			continue;
		}
		run->end_ns = piece->end_ns;
		run->count = add_counts(run->count, piece->count);
		run->low = KL_MIN(run->low, piece->low);
		run->high = KL_MAX(run->high, piece->high);
		run->last = piece->last;
	}
	pieces->count = (size_t)(run + 1 - pieces->items);
}

static void extend(struct kl_piece *run, const struct kl_piece *earlier, uint64_t *longest_ns)
{
	run->start_ns = KL_MIN(run->start_ns, earlier->start_ns);
	run->busy_ns = KL_MIN(run->busy_ns + earlier->busy_ns, kl_piece_length_ns(run));
	if (earlier->busy_ns > *longest_ns) {
		*longest_ns = earlier->busy_ns;
		run->id = earlier->id;
		run->name = earlier->name;
	}
}

// Backwards, a slice comes before those within it. The result grows down from the array's end.
static void coarsen_slices(struct kl_pieces *pieces, uint64_t grain_ns)
{
	struct kl_piece *end = pieces->items + pieces->count, *run = end;
	int64_t starts_ns[MAX_HEIGHT + 1] = { INT64_MIN }; // Of the slices around this one.
	uint32_t depth = 0, run_depth = UINT32_MAX;
	uint64_t longest_ns = 0;
	for (const struct kl_piece *piece = end; piece-- > pieces->items;) {
		while (starts_ns[depth] > piece->start_ns)
			depth--;
		bool is_long = piece->count == 1 && kl_piece_length_ns(piece) >= grain_ns;
		if (is_long || depth < run_depth ||
		    (depth == run_depth &&
		     (uint64_t)run->end_ns - (uint64_t)piece->start_ns > grain_ns)) {
			*--run = *piece;
			run_depth = is_long ? UINT32_MAX : depth;
			longest_ns = piece->busy_ns;
		} else {
			if (depth == run_depth)
				extend(run, piece, &longest_ns);
			uint32_t height = KL_MIN(depth - run_depth + piece->height, MAX_HEIGHT);
			run->height = KL_MAX(run->height, height);
			run->count = add_counts(run->count, piece->count);
		}
		if (depth < MAX_HEIGHT)
			starts_ns[++depth] = piece->start_ns;
	}
	pieces->count = (size_t)(end - run);
	memmove(pieces->items, run, pieces->count * sizeof(*run));
}

void kl_pieces_coarsen(struct kl_pieces *pieces, bool are_readings, uint64_t grain_ns)
{
	if (pieces->count && grain_ns)
		(are_readings ? coarsen_readings : coarsen_slices)(pieces, grain_ns);
}

static char *put(char *at, uint64_t value)
{
	return at + kl_varint_put(at, value);
}

static char *put_step(char *at, int64_t value, int64_t previous)
{
	uint64_t step = (uint64_t)value - (uint64_t)previous;
	return put(at, step << 1 ^ -(step >> 63));
}

// With its bytes reversed, a round number is short.
static char *put_real(char *at, double value)
{
	uint64_t bits;
	memcpy(&bits, &value, sizeof(bits));
	return put(at, __builtin_bswap64(bits));
}

bool kl_pieces_encode(const struct kl_pieces *pieces, bool are_readings, struct kl_buffer *out)
{
	if (!kl_vec_reserve(out, out->count + (pieces->count + 1) * MAX_PIECE_BYTES))
		return false;
	char *at = put(out->items + out->count, pieces->count);
	const struct kl_piece *previous = &(struct kl_piece){ 0 };
	kl_vec_each (piece, pieces) {
		at = put_step(at, piece->end_ns, previous->end_ns);
		at = put(put(at, kl_piece_length_ns(piece)), piece->count);
		if (are_readings) {
			at = put_real(at, piece->last);
			if (piece->count > 1)
				at = put_real(put_real(at, piece->low), piece->high);
		} else {
			at = put_step(at, piece->id, previous->id);
			at = put(put(at, piece->name >> 32), (uint32_t)piece->name);
			if (piece->count > 1)
				at = put(put(at, piece->height), piece->busy_ns);
		}
		previous = piece;
	}
	out->count = (size_t)(at - out->items);
	return true;
}

struct source {
	const char *at, *end;
};

static uint64_t take(struct source *source)
{
	return kl_varint_take(&source->at, source->end);
}

static int64_t take_step(struct source *source, int64_t previous)
{
	uint64_t step = take(source);
	return (int64_t)((uint64_t)previous + (step >> 1 ^ -(step & 1)));
}

static double take_real(struct source *source)
{
	double value;
	memcpy(&value, &(uint64_t){ __builtin_bswap64(take(source)) }, sizeof(value));
	return value;
}

// The piece starts as the previous one.
static void take_piece(struct source *source, bool is_reading, struct kl_piece *piece)
{
	piece->end_ns = take_step(source, piece->end_ns);
	int64_t start_ns = (int64_t)((uint64_t)piece->end_ns - take(source));
	piece->start_ns = KL_MIN(start_ns, piece->end_ns);
	piece->count = (uint32_t)take(source) ?: 1;
	bool is_run = piece->count > 1;
	if (is_reading) {
		piece->last = take_real(source);
		piece->low = is_run ? take_real(source) : piece->last;
		piece->high = is_run ? take_real(source) : piece->last;
		return;
	}
	piece->id = take_step(source, piece->id);
	piece->name = take(source) << 32;
	piece->name |= (uint32_t)take(source);
	piece->height = is_run ? (uint32_t)((take(source) - 1) % MAX_HEIGHT) + 1 : 1;
	piece->busy_ns = is_run ? take(source) : kl_piece_length_ns(piece);
}

bool kl_pieces_decode(struct kl_pieces *pieces, bool are_readings, struct kl_value bytes)
{
	if (!bytes.length)
		return true;
	for (struct source source = { bytes.bytes, bytes.bytes + bytes.length };
	     source.at < source.end;) {
		struct kl_piece piece = { 0 };
		for (uint64_t count = take(&source); count && source.at < source.end; count--) {
			take_piece(&source, are_readings, &piece);
			if (!kl_vec_push(pieces, piece))
				return false;
		}
	}
	return true;
}
