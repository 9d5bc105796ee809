#ifndef KL_STACK_EXPRESSION_H
#define KL_STACK_EXPRESSION_H

#include "stack/registers.h"

// Evaluates the DWARF expression whose length is at `address`, with `first` on its stack. It knows
// the operations that call frame information uses.
bool kl_expression_evaluate(struct kl_peeker *peeker, const struct kl_registers *registers,
			    uintptr_t address, uintptr_t first, uintptr_t *ret);

#endif
