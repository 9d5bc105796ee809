#include "record/pool.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/lock.h"
#include "record/process.h"
#include "record/sandbox.h"

enum {
	FIRST_MAPPING_BYTES = 64 * 1024,
	// A mapping adds this share of those before it, which also bounds the unused addresses.
	GROWTH_DIVISOR = 4,
};

static size_t count_pages(size_t size_bytes)
{
	return (size_bytes - 1) / (size_t)getpagesize() + 1;
}

static bool add_mapping(struct kl_pool *pool, size_t least_bytes)
{
	size_t size_bytes = KL_ROUND_UP(KL_MAX(least_bytes, pool->mapped_bytes / GROWTH_DIVISOR),
					(size_t)FIRST_MAPPING_BYTES);
	char *memory = kl_memory_create_transient(size_bytes);
	if (!memory)
		return false;
	// Most of a block is never touched, and a huge page would make it resident.
	if (kl_sandbox_allows(KL_CALLS_ADVICE))
		madvise(memory, size_bytes, MADV_NOHUGEPAGE);
	pool->next = memory;
	pool->end = memory + size_bytes;
	pool->mapped_bytes += size_bytes;
	return true;
}

void *kl_pool_take(size_t size_bytes)
{
	size_t pages = count_pages(size_bytes);
	if (pages > KL_POOL_MAX_PAGES)
		return kl_memory_create_transient(size_bytes);
	struct kl_pool *pool = &kl_process->pool;
	KL_SCOPED(kl_lock) struct kl_lock lock;
	kl_lock_acquire_word(&lock, &pool->lock);
	void **block = pool->free_blocks[pages];
	if (block) {
		pool->free_blocks[pages] = kl_take(*block);
		return block;
	}
	size_bytes = pages * (size_t)getpagesize();
	if ((size_t)(pool->end - pool->next) < size_bytes && !add_mapping(pool, size_bytes))
		return NULL;
	pool->next += size_bytes;
	return pool->next - size_bytes;
}

void kl_pool_give(void *block, size_t size_bytes)
{
	size_t pages = count_pages(size_bytes);
	if (!block || pages > KL_POOL_MAX_PAGES) {
		kl_memory_destroy(block, size_bytes);
		return;
	}
	struct kl_pool *pool = &kl_process->pool;
	KL_SCOPED(kl_lock) struct kl_lock lock;
	kl_lock_acquire_word(&lock, &pool->lock);
	// The link keeps the first page resident anyway. The advice fails on locked memory.
	if (pages == 1 || !kl_sandbox_allows(KL_CALLS_ADVICE) ||
	    madvise(block, size_bytes, MADV_DONTNEED))
		memset(block, 0, size_bytes);
	*(void **)block = pool->free_blocks[pages];
	pool->free_blocks[pages] = block;
}
