// A table whose rows are unified in memory: rows with the same first columns become one, and the
// rest of their columns are added up.
#ifndef KL_IMPORT_SUMS_H
#define KL_IMPORT_SUMS_H

#include "base/strings.h"

enum {
	KL_SUMS_MAX_COLUMNS = 12
};

// A zeroed one is empty.
struct kl_sums {
	struct kl_strings keys;
	KL_VEC(int64_t) cells;
	size_t width;
};

// `roles` has a letter for each column, which is '+' for those that are added up. Returns the row's
// id, from 1; or 0 when out of memory.
uint32_t kl_sums_add(struct kl_sums *sums, const char *roles, const int64_t *row);

static inline int64_t *kl_sums_row(const struct kl_sums *sums, size_t id)
{
	return sums->cells.items + (id - 1) * sums->width;
}

void kl_sums_deinit(struct kl_sums *sums);

#endif
