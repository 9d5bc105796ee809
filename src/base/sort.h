#ifndef KL_BASE_SORT_H
#define KL_BASE_SORT_H

#include "base/compiler.h"

typedef bool kl_precedes(const void *first, const void *second);

// A stable sort that is quick on runs which are in order already. Unlike qsort, it allocates
// nothing: `spare` has room for half of the items.
void kl_sort(void *items, size_t count, size_t item_bytes, kl_precedes *precedes, void *spare);

#endif
