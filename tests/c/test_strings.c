// The set of strings, against a linear search.
#include "base/hash.h"
#include "base/strings.h"
#include "support.h"

static void random_strings_are_numbered_in_order_of_arrival(KL_UNUSED void **state)
{
	KL_SCOPED(kl_strings) struct kl_strings strings = { 0 };
	// Short strings of two bytes, one of them NUL, repeat often and are prefixes of each other.
	struct entry {
		char text[12];
		uint32_t length;
	} model[4096];
	size_t count = 0;
	uint64_t seed = 1;
	for (size_t step = 0; step < 10000; step++) {
		struct entry entry = { .length = (uint32_t)random_below(&seed, 12) };
		for (size_t i = 0; i < entry.length; i++)
			entry.text[i] = random_below(&seed, 2) ? 'a' : '\0';
		size_t index = 0;
		while (index < count && memcmp(&model[index], &entry, sizeof(entry)))
			index++;
		if (index == count)
			model[count++] = entry;
		assert_int_equal(kl_strings_intern(&strings, entry.text, entry.length), index + 1);
	}
	assert_int_equal(strings.all.count, count);
	for (size_t i = 0; i < count; i++) {
		const struct kl_string *string = kl_strings_get(&strings, i + 1);
		assert_int_equal(string->length, model[i].length);
		assert_memory_equal(string->text, model[i].text, string->length + 1);
	}
}

static void strings_with_one_hash_stay_apart(KL_UNUSED void **state)
{
	// The second word of each cancels what the first one did to the hash.
	uint64_t words[3][2];
	for (uint64_t i = 0; i < KL_COUNT(words); i++) {
		words[i][0] = i;
		words[i][1] = kl_hash_word(kl_hash_word(sizeof(words[i]) + 1) ^ i);
		assert_int_equal(kl_hash_bytes((char *)words[i], sizeof(words[i]), 0),
				 kl_hash_bytes((char *)words[0], sizeof(words[0]), 0));
	}
	KL_SCOPED(kl_strings) struct kl_strings strings = { 0 };
	for (size_t i = 0; i < 2 * KL_COUNT(words); i++) {
		size_t index = i % KL_COUNT(words);
		assert_int_equal(
			kl_strings_intern(&strings, (char *)words[index], sizeof(words[index])),
			index + 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_strings_are_numbered_in_order_of_arrival),
		cmocka_unit_test(strings_with_one_hash_stay_apart),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
