// Splits a CSV file into rows and cells.
#ifndef KL_IMPORT_CSV_H
#define KL_IMPORT_CSV_H

#include "base/buffer.h"
#include "import/input.h"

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

void kl_csv_cleanup(struct kl_csv *csv);

#endif
