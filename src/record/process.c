// No descriptor stays open: the program may close them all, or count them.
#include "record/process.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/digits.h"
#include "base/thread.h"
#include "record/budget.h"
#include "record/lock.h"
#include "record/pause.h"
#include "record/sample/sampler.h"
#include "record/sample/stacks.h"
#include "record/session.h"
#include "record/title.h"
#include "spool/journal.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
	ZERO_BYTES = 128 * 1024,
	RETRY_MS = 20,
};

struct kl_process *kl_process;
static struct kl_rank mpi_rank;

static size_t round_to_pages(size_t size_bytes)
{
	return KL_ROUND_UP(size_bytes, (size_t)getpagesize());
}

static const char *describe_failure(void)
{
	switch (errno) {
	case ENOSPC:
	case EDQUOT:
		return "its file system is full; set KERNLIGHT_SPOOL_DIR to one with more space";
	case EFBIG:
		return "it reached the file size limit; raise `ulimit -f`";
	case EMFILE:
	case ENFILE:
		return "the program had no file descriptor to spare; raise `ulimit -n`";
	case ENOMEM:
		return "the program had no memory to spare";
	default:
		return "the program lost access to it, as by changing its user or root";
	}
}

static void *fail(void)
{
	kl_control_note(kl_control, KL_SOURCE_PROCESSES, KL_STATUS_INCOMPLETE,
			"the spool could not grow: ", describe_failure());
	if (errno == ENOSPC || errno == EDQUOT)
		kl_switch_to_totals(kl_control, KL_LIMIT_SPOOL_DISK);
	kl_process->retry_ns = kl_clock_ns(CLOCK_MONOTONIC_COARSE) + RETRY_MS * KL_NS_PER_MS;
	return NULL;
}

bool kl_process_may_grow(void)
{
	int64_t retry_ns = kl_process->retry_ns;
	return !retry_ns || kl_clock_ns(CLOCK_MONOTONIC_COARSE) >= retry_ns;
}

// Writing reserves the space, or a full disk would be a SIGBUS later. On ext4 it also makes the
// pages five times faster than fallocate and page faults do.
static bool write_zeros(int fd, size_t offset, size_t end)
{
	static char zeros[ZERO_BYTES];
	struct rlimit limit;
	// Growing past the limit would raise SIGXFSZ.
	errno = EFBIG;
	if (!getrlimit(RLIMIT_FSIZE, &limit) && end > limit.rlim_cur)
		return false;
	// The collector appends zeros ahead of a busy process.
	struct stat file;
	if (!fstat(fd, &file))
		offset = KL_MAX(offset, (size_t)file.st_size);
	while (offset < end) {
		ssize_t written =
			pwrite(fd, zeros, KL_MIN(end - offset, sizeof(zeros)), (off_t)offset);
		if (written <= 0)
			return false;
		offset += (size_t)written;
		if (kl_process->header)
			kl_process->header->written_bytes += (size_t)written;
	}
	return true;
}

static void *map_new(int fd, size_t offset, size_t size_bytes)
{
	if (offset && !kl_budget_check_disk(fd, offset)) {
		errno = ENOSPC;
		return NULL;
	}
	if (!write_zeros(fd, offset, offset + size_bytes))
		return NULL;
	void *memory =
		mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size_bytes, MADV_DONTFORK);
	madvise(memory, size_bytes, MADV_POPULATE_WRITE);
	return memory;
}

static void *map_and_close(int fd, size_t offset, size_t size_bytes)
{
	if (fd < 0)
		return fail();
	void *memory = map_new(fd, offset, size_bytes);
	if (!memory)
		fail();

	close(fd);
	return memory;
}

static void choose_path(uint32_t number)
{
	stpcpy(kl_digits(stpcpy(stpcpy(kl_process->path, kl_control->spool), "/"), number),
	       ".spool");
}

static void describe_process(struct kl_process_header *header)
{
	header->sees_quick_exit = kl_session_is_preloaded();
	header->pid = getpid();
	header->parent_pid = getppid();
	header->pid_namespace = kl_read_pid_namespace();
	header->rank = mpi_rank.launcher ? mpi_rank : kl_rank_find();
	header->start_ticks = kl_session_ticks();
	kl_title_describe(header);
}

bool kl_process_open(void)
{
	static uint32_t generation;
	if (kl_process->header)
		return true;
	if (!kl_session_is_open() || !kl_process_may_grow())
		return false;

	choose_path(++kl_control->process_count);
	int fd = open(kl_process->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0)
		flock(fd, LOCK_EX);
	size_t size_bytes = round_to_pages(sizeof(struct kl_process_header));
	struct kl_process_header *header = map_and_close(fd, 0, size_bytes);
	if (!header) {
		unlink(kl_process->path);
		return false;
	}
	describe_process(header);
	header->header_bytes = size_bytes;
	header->used_bytes = size_bytes;
	kl_process->pid = header->pid;
	kl_process->header = header;
	kl_pause_publish();
	kl_stacks_publish();
	kl_sampler_publish();
	header->magic = KL_PROCESS_MAGIC;
	kl_process->generation = ++generation;
	return true;
}

void kl_process_set_rank(struct kl_rank rank)
{
	// A worker of torchrun may start an MPI world of its own.
	if (rank.size == 1 && kl_rank_find().launcher)
		return;
	mpi_rank = rank;
	if (kl_process->header)
		kl_process->header->rank = rank;
}

void kl_process_close(void)
{
	struct kl_process_header *header = kl_process->header;
	kl_process->generation = 0;
	kl_process->header = NULL;
	kl_process->thread_count = 0;
	kl_process->pace = (struct kl_pace){ 0 };
	kl_process->unpaced_calls = 0;
	kl_process->range_count = 0;
	kl_process->retry_ns = 0;
	kl_stream_deinit(&kl_process->meta);
	if (!header)
		return;
	kl_title_update(header);
	header->end_ticks = kl_session_ticks();
	if (header->ending == KL_ENDING_NONE)
		header->ending = KL_ENDING_DETACHED;
	kl_memory_destroy(header, round_to_pages(sizeof(*header)));
}

static void count_stall(uint64_t ticks)
{
	kl_control->stall_ticks += ticks;
	kl_raise_to(&kl_control->longest_stall_ticks, ticks);
}

struct kl_chunk_header *kl_process_add_chunk(enum kl_chunk_kind kind, uint32_t thread,
					     size_t size_bytes)
{
	struct kl_process_header *header = kl_process->header;
	if (!header || !kl_session_is_open() || !kl_process_may_grow())
		return NULL;
	kl_title_update(header);
	size_bytes = round_to_pages(size_bytes);
	uint64_t start_ticks = kl_session_ticks();
	struct kl_chunk_header *chunk = map_and_close(open(kl_process->path, O_RDWR | O_CLOEXEC),
						      header->used_bytes, size_bytes);
	if (!chunk)
		return NULL;
	*chunk = (struct kl_chunk_header){ .magic = KL_CHUNK_MAGIC,
					   .kind = kind,
					   .size_bytes = size_bytes,
					   .thread = thread,
					   .tid = kl_thread_id() };
	header->used_bytes += size_bytes;
	count_stall(kl_session_ticks() - start_ticks);
	return chunk;
}

bool kl_stream_grow(struct kl_stream *stream, enum kl_chunk_kind kind, uint32_t thread,
		    size_t words)
{
	size_t needed = sizeof(struct kl_chunk_header) + (words + 1) * sizeof(uint64_t);
	size_t usual = KL_MIN(2 * stream->chunk_bytes, kl_budget_chunk_bytes());
	struct kl_chunk_header *chunk = kl_process_add_chunk(kind, thread, KL_MAX(needed, usual));
	if (!chunk)
		return false;
	uint64_t earlier_words = kl_stream_words(stream);
	if (stream->chunk)
		kl_stream_publish(stream, kl_record_head(KL_RECORD_NEXT_CHUNK, 0, 0), 1);
	kl_stream_deinit(stream);
	stream->earlier_words = earlier_words;
	stream->chunk = chunk;
	stream->chunk_bytes = chunk->size_bytes;
	stream->next = (uint64_t *)(chunk + 1);
	stream->end = (uint64_t *)chunk + chunk->size_bytes / sizeof(uint64_t) - 1;
	return true;
}

void kl_stream_deinit(struct kl_stream *stream)
{
	kl_memory_destroy(stream->chunk, stream->chunk_bytes);
	*stream = (struct kl_stream){ 0 };
}

void *kl_process_reserve_meta(size_t body_bytes)
{
	struct kl_stream *meta = &kl_process->meta;
	size_t words = kl_record_words(body_bytes);
	if (!kl_stream_has_room(meta, words) && !kl_stream_grow(meta, KL_CHUNK_META, 0, words))
		return NULL;
	return meta->next + 2;
}
