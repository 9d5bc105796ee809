// The hash map, against a plain array of the same entries.
#include "base/hash.h"
#include "base/map.h"
#include "support.h"

enum {
	MAX_KEYS = 500
};

static void an_empty_map_holds_nothing(KL_UNUSED void **state)
{
	KL_SCOPED(kl_map) struct kl_map map = { 0 };
	assert_int_equal(kl_map_get(&map, 0), 0);
	assert_true(kl_map_set(&map, 1, 0));
	assert_int_equal(map.count, 0);

	assert_true(kl_map_set(&map, 0, UINT64_MAX));
	assert_int_equal(kl_map_get(&map, 0), UINT64_MAX);
	kl_map_deinit(&map);
	assert_int_equal(kl_map_get(&map, 0), 0);
}

static void follow_model(uint64_t seed, const uint64_t *keys, size_t key_count)
{
	KL_SCOPED(kl_map) struct kl_map map = { 0 };
	uint64_t model[MAX_KEYS] = { 0 };
	for (size_t step = 0; step < 4000; step++) {
		// Filling and draining take turns, so that both meet every load.
		bool removes = random_below(&seed, 10) < (step / 1000 % 2 ? 8 : 2);
		size_t changed = random_below(&seed, key_count), count = 0;
		model[changed] = removes ? 0 : random_word(&seed);
		assert_true(kl_map_set(&map, keys[changed], model[changed]));
		for (size_t i = 0; i < key_count; i++) {
			assert_int_equal(kl_map_get(&map, keys[i]), model[i]);
			count += model[i] != 0;
		}
		assert_int_equal(map.count, count);
	}
}

static void random_changes_match_the_model(KL_UNUSED void **state)
{
	uint64_t seed = 1, keys[MAX_KEYS] = { 0, UINT64_MAX };
	for (size_t i = 2; i < MAX_KEYS; i++)
		keys[i] = random_word(&seed);
	for (size_t count = 1; count <= MAX_KEYS; count += 1 + count / 2)
		follow_model(count, keys, count);
}

static void colliding_keys_wrap_around_the_table(KL_UNUSED void **state)
{
	// All belong in the last two slots or the first two, at any capacity up to 256.
	uint64_t keys[60];
	for (uint64_t key = 0, count = 0; count < KL_COUNT(keys); key++)
		if ((kl_hash_word(key) + 2) % 256 < 4)
			keys[count++] = key;
	follow_model(2, keys, KL_COUNT(keys));
}

static void removed_keys_free_their_room(KL_UNUSED void **state)
{
	KL_SCOPED(kl_map) struct kl_map map = { 0 };
	for (uint32_t i = 0; i < 100000; i++) {
		assert_true(kl_map_set(&map, kl_map_key(i + 3, 7), 1));
		assert_true(kl_map_set(&map, kl_map_key(i, 7), 0));
	}
	assert_int_equal(map.count, 3);
	assert_in_range(map.capacity, 4, 16);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_empty_map_holds_nothing),
		cmocka_unit_test(random_changes_match_the_model),
		cmocka_unit_test(colliding_keys_wrap_around_the_table),
		cmocka_unit_test(removed_keys_free_their_room),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
