// Transient memory for what each thread has one of. A process may have only so many mappings, and
// one that lies between two stacks merges with nothing. So blocks are cut from a few large ones.
#ifndef KL_RECORD_POOL_H
#define KL_RECORD_POOL_H

#include "base/compiler.h"

enum {
	KL_POOL_MAX_PAGES = 256 // A larger block is a mapping of its own.
};

// A zeroed one is empty, so a forked child begins anew.
struct kl_pool {
	_Atomic uint32_t lock;
	char *next, *end; // What is left of the latest mapping.
	size_t mapped_bytes;
	void *free_blocks[KL_POOL_MAX_PAGES + 1]; // A list for each number of pages.
};

// Zeroed pages, which a forked child sees zeroed again; or NULL. Both functions keep errno, and may
// be called with or without the recorder's lock.
void *kl_pool_take(size_t size_bytes);

// Returns a block, which may be NULL, or come from the parent of a forked child.
void kl_pool_give(void *block, size_t size_bytes);

#endif
