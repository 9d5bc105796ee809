// Growable arrays, and the byte buffer that is built on them.
#include <inttypes.h>

#include "base/buffer.h"
#include "support.h"

static void a_vector_keeps_its_order(KL_UNUSED void **state)
{
	KL_SCOPED(kl_vec) KL_VEC(int) numbers = { 0 };
	kl_vec_each (number, &numbers)
		fail();
	for (int i = 0; i < 1000; i++)
		assert_true(kl_vec_push(&numbers, i));
	for (size_t i = 0; i < 500; i++)
		kl_vec_remove(&numbers, i + 1);

	int expected = 0;
	kl_vec_each (number, &numbers) {
		assert_int_equal(*number, expected);
		expected += 2;
	}
	assert_int_equal(expected, 1000);
	assert_int_equal(kl_vec_last(&numbers), 998);
}

static void a_buffer_appends_each_kind_of_piece(KL_UNUSED void **state)
{
	KL_SCOPED(kl_buffer) struct kl_buffer buffer = { 0 };
	assert_string_equal(kl_buffer_text(&buffer), "");
	kl_buffer_add(&buffer, "abc", 2);
	kl_buffer_repeat(&buffer, '-', 3);
	kl_buffer_printf(&buffer, "%03d", 7);
	kl_buffer_add_byte(&buffer, ' ');
	kl_buffer_add_text(&buffer, "end");
	assert_string_equal(kl_buffer_text(&buffer), "ab---007 end");
	assert_false(buffer.failed);
}

static void there_is_always_room_for_the_terminator(KL_UNUSED void **state)
{
	KL_SCOPED(kl_buffer) struct kl_buffer buffer = { 0 };
	for (size_t length = 1; length < 300; length++) {
		kl_buffer_add_byte(&buffer, 'x');
		assert_true(buffer.capacity > length);
		assert_int_equal(strlen(kl_buffer_text(&buffer)), length);
	}
}

static void integers_match_printf(KL_UNUSED void **state)
{
	const int64_t edges[] = { 0, -1, 9, 10, INT64_MAX, INT64_MIN };
	uint64_t seed = 1;
	for (size_t i = 0; i < 10000; i++) {
		KL_SCOPED(kl_buffer) struct kl_buffer buffer = { 0 };
		int64_t value = i < KL_COUNT(edges) ? edges[i] : random_integer(&seed);
		char expected[24];
		snprintf(expected, sizeof(expected), "%" PRId64, value);
		kl_buffer_add_integer(&buffer, value);
		assert_string_equal(kl_buffer_text(&buffer), expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_vector_keeps_its_order),
		cmocka_unit_test(a_buffer_appends_each_kind_of_piece),
		cmocka_unit_test(there_is_always_room_for_the_terminator),
		cmocka_unit_test(integers_match_printf),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
