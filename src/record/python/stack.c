#include "record/python/stack.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "record/sandbox.h"

#define MIB ((size_t)1 << 20)
#define SEGMENT_BYTES (64 * MIB)
#define RESERVE_BYTES (16 * MIB)
#define GUARD_BYTES MIB
#define UNMEASURED_BYTES (MIB / 64)

KL_FAST_TLS struct kl_stack_zone kl_stack_zone = { 0, UINTPTR_MAX };

// Calls at the boundary would otherwise map and unmap a segment each. The GIL guards it.
static char *spare_segment;

void *kl_call_on_stack(void *data, void *(*function)(void *data), void *top);

// swapcontext would undo the program's changes to its signal mask. The frame pointer keeps the old
// stack, so debuggers and unwinders see through the switch.
#if defined(__x86_64__)
#define SWITCH_AND_CALL                                                                            \
	"pushq %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"                            \
	"movq %rsp, %rbp\n .cfi_def_cfa_register %rbp\n"                                           \
	"movq %rdx, %rsp\n callq *%rsi\n movq %rbp, %rsp\n"                                        \
	"popq %rbp\n .cfi_def_cfa %rsp, 8\n"
#else
#define SWITCH_AND_CALL                                                                            \
	"stp x29, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n"                                      \
	".cfi_offset x29, -16\n .cfi_offset x30, -8\n"                                             \
	"mov x29, sp\n .cfi_def_cfa_register x29\n"                                                \
	"mov sp, x2\n blr x1\n mov sp, x29\n"                                                      \
	"ldp x29, x30, [sp], 16\n .cfi_def_cfa sp, 0\n .cfi_restore x29\n .cfi_restore x30\n"
#endif
__asm__(".pushsection .text\n .balign 16\n .globl kl_call_on_stack\n .hidden kl_call_on_stack\n"
	".type kl_call_on_stack, %function\n kl_call_on_stack:\n .cfi_startproc\n" SWITCH_AND_CALL
	"ret\n .cfi_endproc\n .size kl_call_on_stack, . - kl_call_on_stack\n .popsection\n");

bool kl_stack_measure(void)
{
	if (kl_stack_zone.last != UINTPTR_MAX)
		return false;
	int saved_errno = errno;
	kl_stack_zone.last = 0;
	pthread_attr_t attributes;
	if (!kl_sandbox_allows(KL_CALLS_STACK | KL_CALLS_READ)) {
		// Even the smallest stacks of Python's threads have this much below their first
		// call.
		uintptr_t low = (uintptr_t)&attributes - UNMEASURED_BYTES;
		kl_stack_zone = (struct kl_stack_zone){ low - GUARD_BYTES, GUARD_BYTES };
	} else if (!pthread_getattr_np(pthread_self(), &attributes)) {
		void *bottom;
		size_t size_bytes;
		pthread_attr_getstack(&attributes, &bottom, &size_bytes);
		pthread_attr_destroy(&attributes);
		// An unlimited stack is reported as reaching down to the next mapping.
		size_t zone_bytes = KL_MIN(size_bytes / 4 * 3, SEGMENT_BYTES);
		kl_stack_zone = (struct kl_stack_zone){ (uintptr_t)bottom, zone_bytes };
	}
	errno = saved_errno;
	return true;
}

static char *take_segment(void)
{
	if (spare_segment)
		return kl_take(spare_segment);
	if (!kl_sandbox_allows(KL_CALLS_BASIC | KL_CALLS_SEGMENT))
		return NULL;
	int saved_errno = errno;
	char *segment = mmap(NULL, SEGMENT_BYTES, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	if (segment != MAP_FAILED)
		mprotect(segment, GUARD_BYTES, PROT_NONE);
	errno = saved_errno;
	return segment == MAP_FAILED ? NULL : segment;
}

bool kl_stack_extend(void *(*function)(void *data), void *data, void **ret)
{
	char *segment = take_segment();
	if (!segment)
		return false;
	struct kl_stack_zone outer = kl_stack_zone;
	kl_stack_zone = (struct kl_stack_zone){ (uintptr_t)segment, RESERVE_BYTES };
	*ret = kl_call_on_stack(data, function, segment + SEGMENT_BYTES);
	kl_stack_zone = outer;
	if (spare_segment)
		munmap(spare_segment, SEGMENT_BYTES);
	spare_segment = segment;
	return true;
}
