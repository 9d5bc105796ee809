// What machine code says about a stack, where its tables do not.
#ifndef KL_STACK_MACHINE_H
#define KL_STACK_MACHINE_H

#include "stack/peek.h"

// Whether a call lies before the address. Sets *ret_target to what it calls, or to 0 if unknown.
bool kl_machine_follows_call(struct kl_peeker *peeker, uintptr_t address, uintptr_t *ret_target);

// What a function that has reached the address has taken off the stack pointer, pushes aside.
uintptr_t kl_machine_frame_bytes(struct kl_peeker *peeker, uintptr_t function, uintptr_t address);

// AArch64 signs a return address in the bits above.
static inline uintptr_t kl_machine_strip(uintptr_t address)
{
#if defined(__aarch64__)
	address &= (UINT64_C(1) << 48) - 1;
#endif
	return address;
}

#endif
