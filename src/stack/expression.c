#include "stack/expression.h"

#include <dwarf.h>

#include "stack/cursor.h"

enum {
	MAX_DEPTH = 8,
	MAX_BYTES = 256,
};

static bool combine(uint8_t operation, uintptr_t *left, uintptr_t right)
{
	switch (operation) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_or:
		*left |= right;
		return true;
	case DW_OP_shl:
		*left <<= right % 64;
		return true;
	case DW_OP_ge:
		*left = (intptr_t)*left >= (intptr_t)right;
		return true;
	default:
		return false;
	}
}

// False if the operation gives no value of its own, or that value is unknown.
static bool read_operand(struct kl_bytes *bytes, const struct kl_registers *registers,
			 uint8_t operation, uintptr_t *ret)
{
	if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
		*ret = operation - DW_OP_lit0;
	} else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
		size_t size_bytes = (size_t)1 << (operation - DW_OP_const1u) / 2;
		*ret = (operation - DW_OP_const1u) % 2 ? kl_bytes_signed(bytes, size_bytes)
						       : kl_bytes_unsigned(bytes, size_bytes);
	} else if (operation == DW_OP_constu || operation == DW_OP_consts) {
		*ret = kl_bytes_leb(bytes, operation == DW_OP_consts);
	} else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31 &&
		   kl_register_read(registers, bytes->peeker, operation - DW_OP_breg0, ret)) {
		*ret += kl_bytes_leb(bytes, true);
	} else {
		return false;
	}
	return true;
}

bool kl_expression_evaluate(struct kl_peeker *peeker, const struct kl_registers *registers,
			    uintptr_t address, uintptr_t first, uintptr_t *ret)
{
	struct kl_bytes bytes = { peeker, address };
	uint64_t length = kl_bytes_leb(&bytes, false);
	uintptr_t stack[MAX_DEPTH] = { first }, *top = stack;
	bool is_sound = length <= MAX_BYTES;
	for (uintptr_t end = bytes.at + length, value; is_sound && bytes.at < end;) {
		uint8_t operation = kl_bytes_next(&bytes);
		if (operation == DW_OP_deref)
			is_sound = kl_peek_word(peeker, *top, top);
		else if (operation == DW_OP_plus_uconst)
			*top += kl_bytes_leb(&bytes, false);
		else if (top < stack + MAX_DEPTH - 1 &&
			 read_operand(&bytes, registers, operation, &value))
			*++top = value;
		else if ((is_sound = top > stack && (operation == DW_OP_drop ||
						     combine(operation, top - 1, *top))))
			top--;
	}
	*ret = *top;
	return is_sound && !bytes.has_failed;
}
