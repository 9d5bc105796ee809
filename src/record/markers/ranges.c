#include "record/markers/ranges.h"

#include <pthread.h>

#include "base/cleanup.h"
#include "base/vec.h"
#include "record/annotations.h"
#include "record/capture.h"

struct entry {
	struct kl_range range;
	uint64_t hold;
	const void *domain;
	int depth;
};

static __thread struct stack {
	KL_VEC(struct entry) entries; // Of all domains.
	size_t unstacked_count;	      // Pushes that found no memory.
} stack;

static pthread_key_t exit_key;
static bool has_key;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct entry begin(struct kl_label label, bool is_pushed)
{
	struct entry entry = { 0 };
	if (kl_capture_is_set())
		entry.hold = kl_capture_begin(label.text, label.length);
	if (!kl_session_is_recording())
		return entry;
	if (!label.name)
		entry.range =
			kl_range_begin_labelled(label.text, label.length, 0, !is_pushed, NULL);
	else
		entry.range = is_pushed ? kl_range_begin(label.name, 0)
					: kl_range_begin_apart(label.name);
	return entry;
}

static void end(const struct entry *entry)
{
	kl_range_end(&entry->range);
	if (entry->hold)
		kl_capture_end(entry->hold);
}

static void count_dropped(void)
{
	if (kl_session_is_recording())
		kl_session_drop(KL_SOURCE_REGIONS);
}

static struct entry *find_top(const struct stack *own, const void *domain)
{
	for (size_t i = own->entries.count; i--;)
		if (own->entries.items[i].domain == domain)
			return &own->entries.items[i];
	return NULL;
}

int kl_ranges_push(const void *domain, struct kl_label label)
{
	struct stack *own = &stack;
	if (!own->entries.items && has_key)
		pthread_setspecific(exit_key, own);
	if (own->unstacked_count || !kl_vec_reserve(&own->entries, own->entries.count + 1)) {
		own->unstacked_count++;
		count_dropped();
		return -1;
	}
	const struct entry *outer = find_top(own, domain);
	struct entry entry = begin(label, true);
	entry.domain = domain;
	entry.depth = outer ? outer->depth + 1 : 0;
	own->entries.items[own->entries.count++] = entry;
	return entry.depth;
}

int kl_ranges_pop(const void *domain)
{
	struct stack *own = &stack;
	if (own->unstacked_count) {
		own->unstacked_count--;
		return -1;
	}
	const struct entry *top = find_top(own, domain);
	if (!top) {
		kl_session_note(
			KL_SOURCE_REGIONS, KL_STATUS_NOTE, "",
			"an NVTX, ROCTx or Kokkos range was popped on a thread with none open");
		return -1;
	}
	end(top);
	int depth = top->depth;
	size_t index = (size_t)(top - own->entries.items);
	kl_vec_remove(&own->entries, index);
	return depth;
}

static void end_thread(void *data)
{
	struct stack *own = data;
	while (own->entries.count)
		end(&own->entries.items[--own->entries.count]);
	kl_vec_deinit(&own->entries);
}

static void lock(void)
{
	pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

// Needs the lock.
static struct entry *take(struct kl_started_ranges *ranges, uint64_t id)
{
	struct entry *entry = (struct entry *)(uintptr_t)kl_map_get(&ranges->by_id, id);
	kl_map_set(&ranges->by_id, id, 0);
	return entry;
}

uint64_t kl_ranges_start(struct kl_started_ranges *ranges, uint64_t id, struct kl_label label)
{
	struct entry *entry = malloc(sizeof(*entry));
	if (entry)
		*entry = begin(label, false);
	else
		count_dropped();
	lock();
	id = id ? id : ++ranges->last_id;
	free(take(ranges, id));
	bool is_kept = kl_map_set(&ranges->by_id, id, (uintptr_t)entry);
	unlock();
	if (!is_kept) {
		count_dropped();
		free(entry);
	}
	return id;
}

void kl_ranges_end(struct kl_started_ranges *ranges, uint64_t id)
{
	lock();
	KL_SCOPED(free) struct entry *entry = take(ranges, id);
	unlock();
	if (entry)
		end(entry);
}

__attribute__((constructor)) static void start_module(void)
{
	has_key = !pthread_key_create(&exit_key, end_thread);
	pthread_atfork(lock, unlock, unlock);
}
