#include "base/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/file.h"

enum {
	MEMORY_BYTES = 4 << 20
};

static struct kl_error *reserve(struct kl_spill *spill, size_t capacity)
{
	size_t size_bytes = capacity * spill->item_bytes;
	if (size_bytes <= MEMORY_BYTES) {
		char *items = realloc(spill->items, size_bytes);
		if (!items)
			return kl_error_nomem();
		spill->items = items;
		spill->capacity = capacity;
		return NULL;
	}
	int fd = spill->has_file ? spill->fd : kl_scratch_open();
	// With the space reserved, a full disk is an error here and not a SIGBUS later.
	char *items = fd < 0 || (errno = posix_fallocate(fd, 0, (off_t)size_bytes))
			      ? MAP_FAILED
			      : mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (items == MAP_FAILED) {
		struct kl_error *err =
			kl_error_errno("cannot keep rows in %s", kl_temporary_directory());
		if (!spill->has_file)
			close_cleanup(&fd);
		return err;
	}
	if (spill->has_file) {
		munmap(spill->items, spill->capacity * spill->item_bytes);
	} else if (spill->items) {
		memcpy(items, spill->items, spill->count * spill->item_bytes);
		free(spill->items);
	}
	*spill = (struct kl_spill){ spill->item_bytes, items, spill->count, capacity, true, fd };
	return NULL;
}

struct kl_error *kl_spill_add(struct kl_spill *spill, const void *item)
{
	if (kl_unlikely(!spill->items || spill->count == spill->capacity))
		KL_TRY(reserve(spill, KL_MAX(2 * spill->capacity, 64)));
	memcpy(kl_spill_at(spill, spill->count++), item, spill->item_bytes);
	return NULL;
}

struct kl_error *kl_spill_sort(struct kl_spill *spill, kl_precedes *precedes)
{
	if (spill->count < 2)
		return NULL;
	KL_SCOPED(kl_spill) struct kl_spill spare = { spill->item_bytes };
	KL_TRY(reserve(&spare, spill->count / 2 + 1));
	kl_sort(spill->items, spill->count, spill->item_bytes, precedes, spare.items);
	return NULL;
}

void kl_spill_cleanup(struct kl_spill *spill)
{
	if (spill->has_file) {
		munmap(spill->items, spill->capacity * spill->item_bytes);
		close(spill->fd);
	} else {
		free(spill->items);
	}
	*spill = (struct kl_spill){ spill->item_bytes };
}
