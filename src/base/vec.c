#include "base/vec.h"

bool kl_vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_bytes)
{
	size_t larger = KL_MAX(KL_MAX(*capacity * 2, wanted), 4);
	void *memory;
	memcpy(&memory, items, sizeof(memory));
	memory = reallocarray(memory, larger, item_bytes);
	if (!memory)
		return false;
	memcpy(items, &memory, sizeof(memory));
	*capacity = larger;
	return true;
}
