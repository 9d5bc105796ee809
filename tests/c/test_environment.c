#include "base/buffer.h"
#include "spool/environment.h"
#include "support.h"

#define PRELOAD "/p/" KL_PRELOAD_FILE
#define SPOOL "KERNLIGHT_SPOOL=/s"
#define LAYER "OPENCL_LAYERS=/p/" KL_LAYER_FILE
#define NVTX KL_NVTX_VARIABLE "=/p/" KL_MARKERS_FILE
#define ASAN "ASAN_OPTIONS=verify_asan_link_order=0"
#define OTHERS LAYER "|" KL_CUDA_VARIABLE "=/p/" KL_CUDA_FILE "|" NVTX "|" ASAN

static struct kl_control control = { .spool = "/s", .package = "/p" };

// The memory is exactly as large as was asked for, so that ASan sees any overrun.
static void check(char *const *variables, bool preload, const char *expected)
{
	KL_SCOPED(free) void *memory = malloc(kl_environment_bytes(&control, variables, preload));
	char **result = kl_environment_build(&control, variables, preload, memory);
	KL_SCOPED(kl_buffer) struct kl_buffer text = { 0 };
	for (char **variable = result; *variable; variable++)
		kl_buffer_printf(&text, "%s%s", text.count ? "|" : "", *variable);
	assert_string_equal(kl_buffer_text(&text), expected);
	assert_int_equal(kl_environment_bytes(&control, result, preload), 0);
}

static void adds_ours_to_the_users(KL_UNUSED void **state)
{
	check(NULL, true, SPOOL "|LD_PRELOAD=" PRELOAD "|PYTHONPATH=/p/_boot|" OTHERS);
	check((char *[]){ "LD_PRELOAD=a b", "A=1", "PYTHONPATH=", NULL }, true,
	      "A=1|" SPOOL "|LD_PRELOAD=a b:" PRELOAD "|PYTHONPATH=/p/_boot|" OTHERS);
	check((char *[]){ "PYTHONPATH=x:/p/_boot::/p/_boots", "LD_PRELOAD=" PRELOAD " a", NULL },
	      true, "LD_PRELOAD=" PRELOAD " a|" SPOOL "|PYTHONPATH=/p/_boot:x::/p/_boots|" OTHERS);
}

static void takes_out_only_our_preload(KL_UNUSED void **state)
{
	check((char *[]){ "LD_PRELOAD=" PRELOAD, NULL }, false,
	      SPOOL "|PYTHONPATH=/p/_boot|" OTHERS);
	check((char *[]){ "LD_PRELOAD=a:" PRELOAD " b", NULL }, false,
	      SPOOL "|LD_PRELOAD=a b|PYTHONPATH=/p/_boot|" OTHERS);
}

static void replaces_only_our_own_injection(KL_UNUSED void **state)
{
	check((char *[]){ KL_CUDA_VARIABLE "=/tool.so", KL_NVTX_VARIABLE "=/q/" KL_MARKERS_FILE,
			  NULL },
	      false,
	      KL_CUDA_VARIABLE "=/tool.so|" SPOOL "|PYTHONPATH=/p/_boot|" LAYER "|" NVTX "|" ASAN);
}

static void adds_nothing_once_closed(KL_UNUSED void **state)
{
	control.is_closed = true;
	check((char *[]){ "LD_PRELOAD=" PRELOAD ":a", NULL }, false, "LD_PRELOAD=a");
	control.is_closed = false;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(adds_ours_to_the_users),
		cmocka_unit_test(takes_out_only_our_preload),
		cmocka_unit_test(replaces_only_our_own_injection),
		cmocka_unit_test(adds_nothing_once_closed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
