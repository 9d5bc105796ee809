#include "base/buffer.h"
#include "spool/environment.h"
#include "support.h"

#define PRELOAD "/p/" KL_PRELOAD_FILE
#define SPOOL "KERNLIGHT_SPOOL=/s"
#define ASAN "verify_asan_link_order='0'"

static struct kl_control control = { .spool = "/s", .package = "/p" };

static void check_list(char *const *variables, const char *expected)
{
	KL_SCOPED(kl_buffer) struct kl_buffer text = { 0 };
	for (; variables && *variables; variables++)
		kl_buffer_printf(&text, "%s%s", text.count ? "|" : "", *variables);
	assert_string_equal(kl_buffer_text(&text), expected);
}

// The memory is exactly as large as was asked for, so that ASan sees any overrun.
static void check(char *const *variables, bool joins, const char *built, const char *hidden)
{
	KL_SCOPED(free) void *memory = malloc(kl_environment_bytes(&control, variables));
	char **result = kl_environment_build(&control, variables, joins, memory);
	check_list(result, built);
	kl_environment_hide(result);
	check_list(result, hidden);
}

static void adds_ours_and_hides_them(KL_UNUSED void **state)
{
	check(NULL, true, "LD_PRELOAD=" PRELOAD "|ASAN_OPTIONS=" ASAN "|" SPOOL, "");
	check((char *[]){ "LD_PRELOAD=a b", "A=1", "ASAN_OPTIONS=verify_asan_link_order=0", NULL },
	      true,
	      "LD_PRELOAD=a b:" PRELOAD "|A=1|ASAN_OPTIONS=verify_asan_link_order=0:" ASAN
	      "|" SPOOL,
	      "LD_PRELOAD=a b|A=1|ASAN_OPTIONS=verify_asan_link_order=0");
}

static void keeps_empty_and_repeated_variables(KL_UNUSED void **state)
{
	check((char *[]){ "LD_PRELOAD=", "ASAN_OPTIONS=:", "LD_PRELOAD=a:", NULL }, true,
	      "LD_PRELOAD=:" PRELOAD "|ASAN_OPTIONS=::" ASAN "|LD_PRELOAD=a::" PRELOAD "|" SPOOL,
	      "LD_PRELOAD=|ASAN_OPTIONS=:|LD_PRELOAD=a:");
}

static void replaces_the_entries_of_another_recording(KL_UNUSED void **state)
{
	check((char *[]){ "KERNLIGHT_SPOOL=/t", "LD_PRELOAD=/q/" KL_PRELOAD_FILE " a", NULL }, true,
	      "LD_PRELOAD=a:" PRELOAD "|ASAN_OPTIONS=" ASAN "|" SPOOL, "LD_PRELOAD=a");
}

static void takes_out_only_ours(KL_UNUSED void **state)
{
	check((char *[]){ "LD_PRELOAD=" PRELOAD, SPOOL, NULL }, false, "", "");
	check((char *[]){ "LD_PRELOAD=a:" PRELOAD " b:" PRELOAD "s", NULL }, false,
	      "LD_PRELOAD=a b:" PRELOAD "s", "LD_PRELOAD=a b:" PRELOAD "s");
}

// A static program in between has added an entry after ours.
static void leaves_a_name_and_a_value_in_what_it_cuts_off(KL_UNUSED void **state)
{
	char text[] = "LD_PRELOAD=" PRELOAD ":a", *variables[] = { text, NULL };
	assert_int_equal(kl_environment_hide(variables), 0);
	check_list(variables, "LD_PRELOAD=a");
	const char *rest = text + strlen(text) + 1;
	assert_true(strchr(rest, '=') > rest);
	assert_ptr_equal(rest + strlen(rest) + 1, text + sizeof(text));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(adds_ours_and_hides_them),
		cmocka_unit_test(keeps_empty_and_repeated_variables),
		cmocka_unit_test(replaces_the_entries_of_another_recording),
		cmocka_unit_test(takes_out_only_ours),
		cmocka_unit_test(leaves_a_name_and_a_value_in_what_it_cuts_off),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
