// This process image's file in the spool. Everything here needs the lock.
#ifndef KL_RECORD_PROCESS_H
#define KL_RECORD_PROCESS_H

#include "record/access.h"
#include "record/pool.h"
#include "record/window.h"
#include "spool/pace.h"

// The writing end of a stream. A zeroed one has no chunk yet.
struct kl_stream {
	uint64_t *next, *end; // One more word lies at `end`, for the record that closes the chunk.
	struct kl_chunk_header *chunk;
	size_t chunk_bytes;
	uint64_t earlier_words; // Published in the chunks before this one.
};

static inline uint64_t kl_stream_words(const struct kl_stream *stream)
{
	return stream->earlier_words +
	       (stream->chunk ? (uint64_t)(stream->next - (uint64_t *)(stream->chunk + 1)) : 0);
}

// Transient memory: a forked child starts with all of it zeroed.
struct kl_process {
	_Atomic uint32_t lock;
	_Atomic uint32_t modules_lock; // For reading the mappings.
	_Atomic int32_t pid;	       // 0 until the file exists.
	_Atomic uint32_t generation;   // Differs for each file, and is 0 without one.
	struct kl_process_header *header;
	struct kl_stream meta;
	struct kl_thread *threads;
	struct kl_thread *parked; // The states of ended threads, for new ones to go on with.
	uint32_t parked_count;
	uint32_t thread_count;
	struct kl_pace pace;
	int64_t unpaced_calls;
	_Atomic uint64_t range_count;		 // Of capture ranges. It needs no lock.
	_Atomic uint64_t launch_count, op_count; // These two need no lock, and outlast the file.
	_Atomic int64_t retry_ns; // After a failure to get space, none is asked for until then.
	_Atomic uint32_t perf_page_count;
	size_t sparse_bytes; // The length that the file was given ahead of its use, or 0.
	struct kl_windows windows;
	struct kl_pool pool;
	char name[KL_FILE_NAME_BYTES];
};

extern struct kl_process *kl_process;

// Creates the file if there is none yet. False if that fails, or nothing is being recorded.
bool kl_process_open(void);
void kl_process_close(void);

// What MPI says counts for more than the launcher's variables.
void kl_process_set_rank(struct kl_rank rank);

// Whether it is worth taking the lock to ask for space. Needs no lock.
bool kl_process_may_grow(void);

// Appends a chunk with room for at least `size_bytes`, its header included. kl_window_release
// unmaps it.
struct kl_chunk_header *kl_process_add_chunk(enum kl_chunk_kind kind, uint32_t thread,
					     size_t size_bytes);

// Moves to a new chunk with room for at least `words`. On failure the stream is unchanged.
bool kl_stream_grow(struct kl_stream *stream, enum kl_chunk_kind kind, uint32_t thread,
		    size_t words);
void kl_stream_deinit(struct kl_stream *stream);

static inline size_t kl_record_words(size_t body_bytes)
{
	return 2 + (body_bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

static inline bool kl_stream_has_room(const struct kl_stream *stream, size_t words)
{
	return (size_t)(stream->end - stream->next) >= words;
}

// Publishes a record whose words after the first are already in place.
KL_INLINE void kl_stream_publish(struct kl_stream *stream, uint64_t head, size_t words)
{
	uint64_t *record = stream->next;
	stream->next = record + words;
	__atomic_store_n(record, head, __ATOMIC_RELEASE);
}

// Publishes a long record whose body is already at stream->next + 2.
static inline void kl_stream_publish_long(struct kl_stream *stream, enum kl_record_type type,
					  uint32_t subject, uint64_t ticks, size_t body_bytes)
{
	size_t words = kl_record_words(body_bytes);
	stream->next[1] = ticks;
	kl_stream_publish(stream, kl_record_head(type, words - 1, subject), words);
}

// Returns where the body of a record in the meta stream goes, or NULL without space.
void *kl_process_reserve_meta(size_t body_bytes);

#endif
