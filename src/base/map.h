// A hash map from any 64-bit key to a non-zero 64-bit value. A zeroed one is empty.
#ifndef KL_BASE_MAP_H
#define KL_BASE_MAP_H

#include "base/compiler.h"

struct kl_map_slot {
	uint64_t key, value;
};

struct kl_map {
	struct kl_map_slot *slots;
	size_t count, capacity;
};

// Returns 0 for an absent key.
uint64_t kl_map_get(const struct kl_map *map, uint64_t key);

// A value of 0 removes the key. Only adding a key can fail, when out of memory.
bool kl_map_set(struct kl_map *map, uint64_t key, uint64_t value);

void kl_map_deinit(struct kl_map *map);

static inline void kl_map_cleanup(struct kl_map *map)
{
	kl_map_deinit(map);
}

static inline uint64_t kl_map_key(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

#endif
