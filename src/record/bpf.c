#include "record/bpf.h"

#include <string.h>

// These three give false for an instruction that is not valid.
static bool load(struct sock_filter step, const struct seccomp_data *data, const uint32_t *scratch,
		 uint32_t *ret)
{
	switch (BPF_MODE(step.code)) {
	case BPF_IMM:
		*ret = step.k;
		return true;
	case BPF_LEN:
		*ret = sizeof(*data);
		return true;
	case BPF_MEM:
		*ret = scratch[step.k % BPF_MEMWORDS];
		return step.k < BPF_MEMWORDS;
	case BPF_ABS:
		if (step.k > sizeof(*data) - sizeof(*ret))
			return false;
		memcpy(ret, (const char *)data + step.k, sizeof(*ret));
		return true;
	default:
		return false;
	}
}

static bool calculate(unsigned operation, uint32_t *value, uint32_t operand)
{
	switch (operation) {
	case BPF_ADD:
		*value += operand;
		return true;
	case BPF_SUB:
		*value -= operand;
		return true;
	case BPF_MUL:
		*value *= operand;
		return true;
	case BPF_DIV:
		*value /= KL_MAX(operand, 1);
		return operand;
	case BPF_AND:
		*value &= operand;
		return true;
	case BPF_OR:
		*value |= operand;
		return true;
	case BPF_XOR:
		*value ^= operand;
		return true;
	case BPF_LSH:
		*value <<= operand % 32;
		return true;
	case BPF_RSH:
		*value >>= operand % 32;
		return true;
	case BPF_NEG:
		*value = -*value;
		return true;
	default:
		return false;
	}
}

static bool jump(struct sock_filter step, uint32_t value, uint32_t operand, size_t *at)
{
	switch (BPF_OP(step.code)) {
	case BPF_JA:
		*at += step.k;
		return true;
	case BPF_JEQ:
		*at += value == operand ? step.jt : step.jf;
		return true;
	case BPF_JGT:
		*at += value > operand ? step.jt : step.jf;
		return true;
	case BPF_JGE:
		*at += value >= operand ? step.jt : step.jf;
		return true;
	case BPF_JSET:
		*at += value & operand ? step.jt : step.jf;
		return true;
	default:
		return false;
	}
}

// Jumps go only forward, so it ends.
uint32_t kl_bpf_run(const struct sock_fprog *filter, const struct seccomp_data *data)
{
	uint32_t a = 0, x = 0, scratch[BPF_MEMWORDS] = { 0 };
	bool is_valid = true;
	for (size_t at = 0; is_valid && at < filter->len; at++) {
		struct sock_filter step = filter->filter[at];
		uint32_t operand = BPF_SRC(step.code) == BPF_X ? x : step.k;
		switch (BPF_CLASS(step.code)) {
		case BPF_LD:
		case BPF_LDX:
			is_valid =
				load(step, data, scratch, BPF_CLASS(step.code) == BPF_LD ? &a : &x);
			break;
		case BPF_ST:
		case BPF_STX:
			scratch[step.k % BPF_MEMWORDS] = BPF_CLASS(step.code) == BPF_ST ? a : x;
			is_valid = step.k < BPF_MEMWORDS;
			break;
		case BPF_ALU:
			is_valid = calculate(BPF_OP(step.code), &a, operand);
			break;
		case BPF_JMP:
			is_valid = jump(step, a, operand, &at);
			break;
		case BPF_RET:
			return BPF_RVAL(step.code) == BPF_A ? a : step.k;
		default:
			a = x = BPF_MISCOP(step.code) == BPF_TAX ? a : x;
		}
	}
	return SECCOMP_RET_KILL_PROCESS;
}
