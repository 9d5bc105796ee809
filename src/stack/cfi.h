// Call frame information, as .eh_frame holds it: how to get from a frame to its caller's. The CFA
// is the caller's stack pointer.
#ifndef KL_STACK_CFI_H
#define KL_STACK_CFI_H

#include "stack/registers.h"

enum kl_rule_kind {
	KL_RULE_SAME,
	KL_RULE_UNDEFINED,
	KL_RULE_OFFSET, // Saved at that distance from the CFA.
	KL_RULE_VALUE_OFFSET,
	KL_RULE_REGISTER,
	KL_RULE_EXPRESSION, // The value is where that lies, from `origin`.
	KL_RULE_VALUE_EXPRESSION,
};

struct kl_cfi_row {
	uintptr_t origin;
	bool is_signal_frame, has_cfa_expression;
	uint8_t cfa_register;
	int32_t cfa_value, cfa_expression;
	uint8_t kinds[KL_REGISTER_COUNT];
	int32_t values[KL_REGISTER_COUNT];
};

// Both take the address of a module's .eh_frame_hdr, and one in its code. The first gives 0 and the
// second false if no entry covers that.
uintptr_t kl_cfi_function(struct kl_peeker *peeker, uintptr_t table, uintptr_t address);
bool kl_cfi_find_row(struct kl_peeker *peeker, uintptr_t table, uintptr_t address,
		     struct kl_cfi_row *ret);

// Gives the caller's registers, all but `pc`.
bool kl_cfi_apply(struct kl_peeker *peeker, const struct kl_cfi_row *row,
		  struct kl_registers *registers);

#endif
