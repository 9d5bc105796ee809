#ifndef KL_BASE_SORT_H
#define KL_BASE_SORT_H

#include "base/compiler.h"

typedef bool kl_precedes(const void *first, const void *second);

// A stable sort that is quick on runs which are in order already. Unlike qsort, it allocates
// nothing: `spare` has room for half of the items.
void kl_sort(void *items, size_t count, size_t item_bytes, kl_precedes *precedes, void *spare);

// The same, with room from the heap. False when out of memory.
bool kl_sort_array(void *items, size_t count, size_t item_bytes, kl_precedes *precedes);

#define kl_vec_sort(vec, precedes)                                                                 \
	kl_sort_array((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), precedes)

// Orders values of int64_t.
bool kl_is_less(const void *first, const void *second);

#endif
