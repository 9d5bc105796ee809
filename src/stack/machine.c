#include "stack/machine.h"

#include "stack/cursor.h"

#if defined(__x86_64__)

enum {
	MAX_PROLOGUE_BYTES = 96
};

// The address that the four bytes before `end` give, relative to `end`.
static uintptr_t read_relative(struct kl_peeker *peeker, uintptr_t end)
{
	return end + kl_bytes_signed(&(struct kl_bytes){ peeker, end - 4 }, 4);
}

static uint64_t read_code(struct kl_peeker *peeker, uintptr_t address, size_t size_bytes)
{
	return kl_bytes_unsigned(&(struct kl_bytes){ peeker, address }, size_bytes);
}

// An entry of the PLT is `jmp *slot(%rip)`, perhaps after endbr64 and a bnd prefix.
static uintptr_t pass_through(struct kl_peeker *peeker, uintptr_t target)
{
	uintptr_t at = target + (read_code(peeker, target, 4) == 0xfa1e0ff3 ? 4 : 0);
	at += read_code(peeker, at, 1) == 0xf2;
	return read_code(peeker, at, 2) == 0x25ff
		       ? kl_peek_pointer(peeker, read_relative(peeker, at + 6))
		       : target;
}

bool kl_machine_follows_call(struct kl_peeker *peeker, uintptr_t address, uintptr_t *ret_target)
{
	*ret_target = 0;
	uintptr_t operand = read_relative(peeker, address);
	if (read_code(peeker, address - 5, 1) == 0xe8 && read_code(peeker, operand, 1))
		*ret_target = pass_through(peeker, operand);
	else if (read_code(peeker, address - 6, 2) == 0x15ff)
		*ret_target = kl_peek_pointer(peeker, operand);
	static const uint8_t indirect_lengths[] = { 2, 3, 4, 6, 7 };
	for (size_t i = 0; i < KL_COUNT(indirect_lengths) && !*ret_target; i++)
		if ((read_code(peeker, address - indirect_lengths[i], 2) & 0x38ff) == 0x10ff)
			return true;
	return *ret_target;
}

// It looks for `sub $size, %rsp`, in its short and its long form.
uintptr_t kl_machine_frame_bytes(struct kl_peeker *peeker, uintptr_t function, uintptr_t address)
{
	for (uintptr_t at = function; at < KL_MIN(address, function + MAX_PROLOGUE_BYTES); at++) {
		uint64_t code = read_code(peeker, at, 3);
		if (code == 0xec8348 || code == 0xec8148)
			return read_code(peeker, at + 3, code == 0xec8348 ? 1 : 4);
	}
	return 0;
}

#else

bool kl_machine_follows_call(struct kl_peeker *peeker, uintptr_t address, uintptr_t *ret_target)
{
	uint64_t code = kl_bytes_unsigned(&(struct kl_bytes){ peeker, address - 4 }, 4);
	*ret_target = 0;
	return code >> 26 == 0x25 || (code & 0xfffffc1f) == 0xd63f0000; // bl, and blr.
}

uintptr_t kl_machine_frame_bytes(struct kl_peeker *peeker KL_UNUSED, uintptr_t function KL_UNUSED,
				 uintptr_t address KL_UNUSED)
{
	return 0;
}

#endif
