#include "collect/file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool kl_file_update(struct kl_file *file, int fd)
{
	struct stat status;
	if (fstat(fd, &status) || (size_t)status.st_size < sizeof(struct kl_process_header))
		return file->memory;
	size_t size_bytes = (size_t)status.st_size;
	if (size_bytes > file->mapped_bytes) {
		void *memory = file->memory ? mremap(file->memory, file->mapped_bytes, size_bytes,
						     MREMAP_MAYMOVE)
					    : mmap(NULL, size_bytes, PROT_READ, MAP_SHARED, fd, 0);
		if (memory == MAP_FAILED)
			return file->memory;
		file->memory = memory;
		file->mapped_bytes = size_bytes;
	}
	if (kl_file_header(file)->magic != KL_PROCESS_MAGIC) {
		kl_file_deinit(file);
		return false;
	}
	if (!file->scanned_bytes)
		file->scanned_bytes = KL_MAX(kl_file_header(file)->header_bytes,
					     sizeof(struct kl_process_header));
	return true;
}

bool kl_file_next_chunk(struct kl_file *file, struct kl_chunk *ret)
{
	size_t start = file->scanned_bytes;
	size_t end = KL_MIN(kl_file_header(file)->used_bytes, file->mapped_bytes);
	if (start >= end || end - start < sizeof(ret->header))
		return false;
	memcpy(&ret->header, file->memory + start, sizeof(ret->header));
	size_t size_bytes = ret->header.size_bytes;
	if (ret->header.magic != KL_CHUNK_MAGIC || !size_bytes || (start | size_bytes) % 4096) {
		file->damage++;
		file->scanned_bytes = SIZE_MAX;
		return false;
	}
	if (size_bytes > end - start)
		return false;
	ret->body = (struct kl_span){ start + sizeof(ret->header), start + size_bytes };
	file->scanned_bytes = ret->body.end;
	return true;
}

void kl_file_deinit(struct kl_file *file)
{
	if (file->memory)
		munmap(file->memory, file->mapped_bytes);
	*file = (struct kl_file){ 0 };
}

bool kl_reader_advance(struct kl_reader *reader)
{
	if (reader->next_chunk == reader->chunks.count)
		return false;
	reader->rest = reader->chunks.items[reader->next_chunk++];
	return true;
}

// The pages stay in the page cache, but no longer count as the collector's memory.
static void release_chunk(struct kl_reader *reader, const struct kl_file *file)
{
	size_t start = reader->chunks.items[reader->next_chunk - 1].start;
	start -= sizeof(struct kl_chunk_header);
	madvise(file->memory + start, reader->rest.end - start, MADV_DONTNEED);
	reader->rest.start = reader->rest.end;
}

bool kl_reader_peek(struct kl_reader *reader, struct kl_file *file, struct kl_record *ret)
{
	while (reader->rest.start < reader->rest.end || kl_reader_advance(reader)) {
		const uint64_t *words = (const uint64_t *)(file->memory + reader->rest.start);
		uint64_t head = __atomic_load_n(words, __ATOMIC_ACQUIRE);
		if (!head)
			return false;
		*ret = (struct kl_record){ head, .size_bytes = sizeof(head) };
		enum kl_record_type type = kl_record_type(head);
		if (head & 1 || type == KL_RECORD_PUSH || type == KL_RECORD_POP)
			return true;
		ret->size_bytes += kl_record_middle(head) * sizeof(head);
		if (type >= KL_RECORD_TIME && type < KL_RECORD_TYPE_COUNT &&
		    kl_record_middle(head) &&
		    ret->size_bytes <= reader->rest.end - reader->rest.start) {
			ret->ticks = words[1];
			ret->body = words + 2;
			ret->body_bytes = ret->size_bytes - 2 * sizeof(head);
			return true;
		}
		file->damage += type != KL_RECORD_NEXT_CHUNK;
		release_chunk(reader, file);
	}
	return false;
}
