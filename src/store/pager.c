#include "store/pager.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/file.h"

enum {
	// Small enough to stay in the second-level cache between filling and writing.
	BATCH_BYTES = 256 << 10,
	MAX_UNCHECKED_BYTES = 16 << 20,
	PAGE_SIZE_OFFSET = 16,
	PAGE_COUNT_OFFSET = 28,
	// SQLite takes its file locks here, and never stores data in the page that holds this byte.
	LOCK_BYTE_OFFSET = 1 << 30,
};

static void write_at(struct kl_pager *pager, const void *bytes, size_t length, size_t offset)
{
	if (!pager->error && !kl_write_all(pager->fd, bytes, length, (off_t)offset))
		pager->error = kl_error_errno("writing failed");
}

struct kl_error *kl_pager_init(struct kl_pager *pager, int fd, const uint8_t *image, size_t bytes)
{
	size_t page_bytes = (size_t)image[PAGE_SIZE_OFFSET] << 8 | image[PAGE_SIZE_OFFSET + 1];
	*pager = (struct kl_pager){
		.fd = fd,
		.page_bytes = page_bytes,
		.page_count = (uint32_t)(bytes / page_bytes),
		.written_count = (uint32_t)(bytes / page_bytes),
		.batch = malloc(BATCH_BYTES),
	};
	if (!pager->batch)
		return kl_error_nomem();
	write_at(pager, image, bytes, 0);
	return kl_take(pager->error);
}

// The file has no use once a write has failed, while a program that still runs may need the space.
static void give_up(struct kl_pager *pager)
{
	if (pager->error && !pager->is_given_up)
		pager->is_given_up = !ftruncate(pager->fd, 0);
}

// Asking a network file system is slow, so the next check is when half of the space may be gone.
static void check_disk(struct kl_pager *pager)
{
	int64_t size_bytes = (int64_t)(pager->written_count * pager->page_bytes);
	struct statvfs disk;
	if (pager->error || size_bytes < pager->next_check_bytes || fstatvfs(pager->fd, &disk))
		return;
	pager->next_check_bytes =
		size_bytes + KL_MIN(kl_disk_spare_bytes(&disk) / 2, MAX_UNCHECKED_BYTES);
	errno = ENOSPC;
	if (kl_disk_is_exhausted(&disk, size_bytes))
		pager->error = kl_error_errno("writing failed");
}

static void flush(struct kl_pager *pager)
{
	check_disk(pager);
	write_at(pager, pager->batch,
		 (pager->page_count - pager->written_count) * pager->page_bytes,
		 pager->written_count * pager->page_bytes);
	pager->written_count = pager->page_count;
	give_up(pager);
}

uint32_t kl_pager_next_number(const struct kl_pager *pager)
{
	return pager->page_count +
	       (pager->page_count * pager->page_bytes == LOCK_BYTE_OFFSET ? 2 : 1);
}

uint8_t *kl_pager_append(struct kl_pager *pager)
{
	// Batches end on multiples of their size, which lets the kernel use large pages for them.
	// The lock page begins on such a multiple too, and is left as a hole.
	if (pager->page_count * pager->page_bytes % BATCH_BYTES == 0) {
		flush(pager);
		pager->written_count = pager->page_count = kl_pager_next_number(pager) - 1;
	}
	return pager->batch + (pager->page_count++ - pager->written_count) * pager->page_bytes;
}

void kl_pager_replace(struct kl_pager *pager, uint32_t number, const uint8_t *page)
{
	write_at(pager, page, pager->page_bytes, (number - 1) * pager->page_bytes);
}

struct kl_error *kl_pager_finish(struct kl_pager *pager)
{
	flush(pager);
	uint32_t count = htobe32(pager->page_count);
	write_at(pager, &count, sizeof(count), PAGE_COUNT_OFFSET);
	return kl_take(pager->error);
}

void kl_pager_deinit(struct kl_pager *pager)
{
	free(pager->batch);
	kl_error_destroy(pager->error);
	*pager = (struct kl_pager){ 0 };
}
