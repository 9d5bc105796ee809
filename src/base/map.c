// Open addressing with linear probing. The capacity is a power of two, at most 3/4 used.
#include "base/map.h"

#include <stdlib.h>

#include "base/hash.h"

static struct kl_map_slot *probe(const struct kl_map *map, uint64_t key)
{
	size_t mask = map->capacity - 1, at = kl_hash_word(key) & mask;
	while (map->slots[at].value && map->slots[at].key != key)
		at = (at + 1) & mask;
	return &map->slots[at];
}

uint64_t kl_map_get(const struct kl_map *map, uint64_t key)
{
	return map->count ? probe(map, key)->value : 0;
}

static bool grow(struct kl_map *map)
{
	struct kl_map larger = { .count = map->count, .capacity = KL_MAX(map->capacity * 2, 8) };
	larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].value)
			*probe(&larger, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = larger;
	return true;
}

// Closes the hole by moving back each later entry that probed past it.
static void erase(struct kl_map *map, size_t hole)
{
	size_t mask = map->capacity - 1;
	for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
		size_t home = kl_hash_word(map->slots[at].key) & mask;
		if (((at - home) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].value = 0;
	map->count--;
}

bool kl_map_set(struct kl_map *map, uint64_t key, uint64_t value)
{
	struct kl_map_slot *slot = map->capacity ? probe(map, key) : NULL;
	if (slot && slot->value) {
		if (value)
			slot->value = value;
		else
			erase(map, (size_t)(slot - map->slots));
		return true;
	}
	if (!value)
		return true;
	if (!slot || (map->count + 1) * 4 > map->capacity * 3) {
		if (!grow(map))
			return false;
		slot = probe(map, key);
	}
	*slot = (struct kl_map_slot){ key, value };
	map->count++;
	return true;
}

void kl_map_deinit(struct kl_map *map)
{
	free(map->slots);
	*map = (struct kl_map){ 0 };
}
