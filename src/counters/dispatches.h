// Dispatches of kernels with their counters, held by column. NaN is a value that is unknown.
#ifndef KL_COUNTERS_DISPATCHES_H
#define KL_COUNTERS_DISPATCHES_H

#include "counters/log.h"

// What sums the level counter before it in a pass of rocprof 1 or 2.
#define KL_ACCUMULATOR "SQ_ACCUM_PREV_HIRES"

// The first columns of every table.
enum kl_launch_field {
	KL_FIELD_ID,
	KL_FIELD_GPU,
	KL_FIELD_GRID,
	KL_FIELD_WORKGROUP,
	KL_FIELD_LDS,
	KL_FIELD_SCRATCH,
	KL_FIELD_VGPR,
	KL_FIELD_AGPR,
	KL_FIELD_SGPR,
	KL_FIELD_DURATION, // In ns, and above 0.
	KL_FIELD_COUNT,
};

extern const char *const kl_launch_fields[KL_FIELD_COUNT];

bool kl_is_launch_field(const char *name);

struct kl_dispatch {
	uint32_t kernel; // Its number among the table's kernels.
	uint32_t source; // Counts the files that were read into the table.
	int64_t start_ns;
	size_t line;
};

struct kl_values {
	double *items;
	size_t count, capacity;
};

// A zeroed one is empty.
struct kl_dispatches {
	char *path; // For messages.
	uint32_t source_count;
	size_t heading_line;
	double first_id; // That of the file's first row, even if the row was left out.
	KL_VEC(struct kl_dispatch) rows;
	struct kl_strings kernels, names;
	KL_VEC(struct kl_values) columns; // In the order of the names.
};

// Sets the path, and adds the launch fields if they are not there.
struct kl_error *kl_dispatches_begin(struct kl_dispatches *table, const char *path);

// The index of a column, which is added if it is new.
struct kl_error *kl_dispatches_column(struct kl_dispatches *table, const char *name, size_t *ret);

struct kl_error *kl_dispatches_add_row(struct kl_dispatches *table, const char *kernel,
				       int64_t start_ns, size_t line);

// False when out of memory.
bool kl_values_extend(struct kl_values *values, size_t count);
static inline bool kl_values_set(struct kl_values *values, size_t row, double value)
{
	if (kl_likely(row == values->count && row < values->capacity))
		values->count++;
	else if (!kl_values_extend(values, row + 1))
		return false;
	values->items[row] = value;
	return true;
}

// Gives each column that has any value one for every row. The rest of these functions need that.
struct kl_error *kl_dispatches_complete(struct kl_dispatches *table);

// NULL if there is no such column, or it has no value.
const double *kl_dispatches_find(const struct kl_dispatches *table, const char *name);

double kl_dispatches_value(const struct kl_dispatches *table, size_t column, size_t row);

static inline const char *kl_dispatches_name(const struct kl_dispatches *table, size_t column)
{
	return kl_strings_get(&table->names, column + 1)->text;
}

static inline const char *kl_dispatches_kernel(const struct kl_dispatches *table, size_t row)
{
	return kl_strings_get(&table->kernels, table->rows.items[row].kernel)->text;
}

void kl_dispatches_cleanup(struct kl_dispatches *table);

struct kl_csv_reading {
	const struct kl_strings *wanted; // The counters to keep; NULL for all.
	size_t channels_per_die;	 // If not 0, each die may have a row of its own.
	bool may_be_empty;
};

// Adds the dispatches of a file of any of rocprof's layouts, with a column or a row for each
// counter. A faulty row or cell is a warning.
struct kl_error *kl_dispatches_read(struct kl_dispatches *table, const char *path,
				    struct kl_csv_reading reading, struct kl_log *log);

struct kl_error *kl_dispatches_write(const struct kl_dispatches *table, const char *path);

// For each row of `base`, the row of another pass with the same dispatch, or SIZE_MAX.
struct kl_match {
	const struct kl_dispatches *other;
	size_t *rows;
};

// A dispatch is known by its kernel, its GPU, its grid if `by_grid`, and how many like it came
// before. Whatever does not match is a warning. The caller cleans up, after a failure too.
struct kl_error *kl_match_init(struct kl_match *match, const struct kl_dispatches *base,
			       const struct kl_dispatches *other, bool by_grid, struct kl_log *log);

// Gives `base` a column of the other pass under this name, unless it has one.
struct kl_error *kl_match_copy(const struct kl_match *match, size_t column,
			       struct kl_dispatches *base, const char *name);

static inline void kl_match_cleanup(struct kl_match *match)
{
	free(match->rows);
}

#endif
