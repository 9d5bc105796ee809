#include "base/demangle.h"
#include "support.h"

static void check(const char *symbol, const char *expected)
{
	KL_SCOPED(kl_buffer) struct kl_buffer name = { 0 };
	kl_demangle(&name, symbol, strlen(symbol));
	assert_string_equal(kl_buffer_text(&name), expected ? expected : symbol);
}

static void reads_the_types_of_gpus(KL_UNUSED void **state)
{
	check("_Z1kPDF16_PDF16bPDh", "k(_Float16*, std::bfloat16_t*, half*)");
	check("_Z1kI6__half13__nv_bfloat16EvPT_T0_",
	      "void k<__half, __nv_bfloat16>(__half*, __nv_bfloat16)");
	check("_Z1kIu6__bf16Li4EEvPDv4_T_", "void k<__bf16, 4>(__bf16 __vector(4)*)");
}

static void reads_what_a_newer_clang_declares(KL_UNUSED void **state)
{
	check("_Z4TnnnIfTnT_Li3EdEvT1_", "void Tnnn<float, 3, double>(double)");
	check("_Z1kIiTnPFT_RKS0_EXadL_Z4siluIiES0_S2_EETnbLb1EcEvT2_",
	      "void k<int, &(int silu<int>(int const&)), true, char>(char)");
}

static void leaves_the_rest_alone(KL_UNUSED void **state)
{
	static const char *const symbols[] = { "",
					       "f",
					       "_Z",
					       "_Z9cut",
					       "_Z1kITnEv",
					       "_Z1kITniEv_",
					       "_GLOBAL__I_k",
					       "Cijk_Ailk_Bljk",
					       "void k<int>(int)" };
	for (size_t i = 0; i < KL_COUNT(symbols); i++)
		check(symbols[i], NULL);
}

static void long_symbols_are_read_and_endless_ones_are_not(KL_UNUSED void **state)
{
	KL_SCOPED(kl_buffer) struct kl_buffer symbol = { 0 }, name = { 0 };
	kl_buffer_add_text(&symbol, "_Z1ki");
	kl_buffer_add_text(&name, "k(int");
	for (int i = 0; i < 500; i++) {
		kl_buffer_add_text(&symbol, "9Parameter");
		kl_buffer_add_text(&name, ", Parameter");
	}
	kl_buffer_add_text(&name, ")");
	check(kl_buffer_text(&symbol), kl_buffer_text(&name));

	// Each parameter is a pair of the one before it.
	symbol.count = 0;
	kl_buffer_add_text(&symbol, "_Z1k1pIiiE");
	for (int i = 0; i < 36; i++) {
		char before = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i];
		kl_buffer_printf(&symbol, "S_IS%c_S%c_E", before, before);
	}
	check(kl_buffer_text(&symbol), NULL);

	symbol.count = 0;
	kl_buffer_add_text(&symbol, "_Z1k");
	kl_buffer_repeat(&symbol, 'P', 16000);
	kl_buffer_add_text(&symbol, "i");
	check(kl_buffer_text(&symbol), NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_the_types_of_gpus),
		cmocka_unit_test(reads_what_a_newer_clang_declares),
		cmocka_unit_test(leaves_the_rest_alone),
		cmocka_unit_test(long_symbols_are_read_and_endless_ones_are_not),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
