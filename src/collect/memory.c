#include "collect/memory.h"

void kl_ledger_add(struct kl_ledger *ledger, struct kl_draft *draft, struct kl_memory_event event)
{
	event.number = ledger->events.count;
	kl_draft_check(draft, kl_vec_push(&ledger->events, event));
}

static int by_time(const void *first, const void *second)
{
	const struct kl_memory_event *a = first, *b = second;
	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return a->number < b->number ? -1 : 1;
}

static void change(struct kl_ledger *ledger, struct kl_draft *draft, int32_t pid,
		   const struct kl_memory_event *event, uint64_t device, int64_t change_bytes)
{
	if (!change_bytes || device - 1 >= draft->devices.count)
		return;
	uint64_t used_bytes = kl_map_get(&ledger->used_bytes, device) + (uint64_t)change_bytes;
	kl_draft_check(draft, kl_map_set(&ledger->used_bytes, device, used_bytes));
	KL_WRITE_INTEGERS(draft->writer, KL_TABLE_MEMORY, 0, pid,
			  draft->devices.items[device - 1].id, event->time_ns, change_bytes,
			  (int64_t)used_bytes, event->path);
	draft->health.events[KL_SOURCE_MEMORY]++;
}

void kl_ledger_flush(struct kl_ledger *ledger, struct kl_draft *draft, int32_t pid)
{
	if (!ledger->events.count)
		return;
	qsort(ledger->events.items, ledger->events.count, sizeof(struct kl_memory_event), by_time);
	kl_vec_each (event, &ledger->events) {
		// An address that is given out again was freed in some way that was not seen.
		change(ledger, draft, pid, event, kl_map_get(&ledger->devices, event->address),
		       -(int64_t)kl_map_get(&ledger->sizes, event->address));
		change(ledger, draft, pid, event, event->device, event->size_bytes);
		kl_draft_check(
			draft,
			kl_map_set(&ledger->sizes, event->address, (uint64_t)event->size_bytes) &&
				kl_map_set(&ledger->devices, event->address, event->device));
	}
	ledger->events.count = 0;
}

void kl_ledger_deinit(struct kl_ledger *ledger)
{
	kl_vec_deinit(&ledger->events);
	kl_map_deinit(&ledger->sizes);
	kl_map_deinit(&ledger->devices);
	kl_map_deinit(&ledger->used_bytes);
}
