// How errors gain their cause, their remedy and their context.
#include <errno.h>

#include "support.h"

static void context_goes_in_front(KL_UNUSED void **state)
{
	struct kl_error *err = kl_error_new(KL_ERR_FORMAT, "%d%% is missing", 40);
	err = kl_error_wrap(err, "cannot read %s", "a.rpd");
	assert_int_equal(err->code, KL_ERR_FORMAT);
	assert_string_equal(message_of(err), "cannot read a.rpd: 40% is missing");

	assert_string_equal(message_of(kl_error_wrap(kl_error_nomem(), "cannot sort")),
			    "cannot sort: out of memory");
	assert_string_equal(message_of(kl_error_nomem()), "out of memory");
}

static void errno_gives_the_cause_and_any_remedy(KL_UNUSED void **state)
{
	errno = ENOSPC;
	assert_string_equal(
		message_of(kl_error_errno("cannot write %s", "a")),
		"cannot write a: No space left on device; free some space, or use another disk");
	errno = EPIPE;
	assert_string_equal(message_of(kl_error_errno("cannot print")),
			    "cannot print: Broken pipe");
}

static void the_first_of_a_series_is_kept(KL_UNUSED void **state)
{
	struct kl_error *first = NULL;
	kl_error_keep(&first, NULL);
	kl_error_keep(&first, kl_error_new(KL_ERR_IO, "one"));
	kl_error_keep(&first, kl_error_new(KL_ERR_IO, "two"));
	kl_error_keep(&first, NULL);
	assert_string_equal(message_of(first), "one");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(context_goes_in_front),
		cmocka_unit_test(errno_gives_the_cause_and_any_remedy),
		cmocka_unit_test(the_first_of_a_series_is_kept),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
