// Splits a CSV file into rows and cells.
#ifndef KL_BASE_CSV_H
#define KL_BASE_CSV_H

#include "base/buffer.h"
#include "base/input.h"

// It starts with its input and its separator, and is otherwise zeroed.
struct kl_csv {
	struct kl_input *input;
	char separator;
	size_t at;		// In the input's block.
	size_t line, next_line; // Where the row starts, from 1; and how many lines have ended.
	struct kl_buffer text;
	KL_VEC(size_t) cells; // Where each starts in `text`. There are none at the end of the file.
	bool is_ended;	      // The row has its line break.
};

// Passes over rows in which every cell is empty. Spaces round a cell are dropped.
struct kl_error *kl_csv_next(struct kl_csv *csv);

static inline const char *kl_csv_cell(const struct kl_csv *csv, size_t index)
{
	return index < csv->cells.count ? csv->text.items + csv->cells.items[index] : "";
}

// Tries each usual separator on the first rows, and stops at the first that passes the test. If
// none does, there are no cells.
struct kl_error *kl_csv_find_headings(struct kl_csv *csv, struct kl_input *input,
				      bool (*test)(const struct kl_csv *csv, void *state),
				      void *state);

// The index of the first list that has the heading, or `count`. A list has its headings in lower
// case, with only their letters and digits, and a space on both sides of each.
size_t kl_csv_classify(const char *heading, const char *const *lists, size_t count);

// The cells of the row, without the empty ones at its end.
size_t kl_csv_width(const struct kl_csv *csv);

static inline bool kl_csv_fits(const struct kl_csv *csv, size_t width)
{
	return csv->cells.count >= width && kl_csv_width(csv) <= width;
}

// As 1,234 and 1.234 may.
bool kl_csv_may_have_thousands(const char *text);

// NaN if the text is no finite number, or its comma may part thousands.
double kl_csv_number(const char *text, bool may_have_decimal_comma);

// Appends a cell that reads back as the same text.
void kl_csv_add_text(struct kl_buffer *out, const char *text);

void kl_csv_cleanup(struct kl_csv *csv);

#endif
