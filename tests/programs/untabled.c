// Spends its time in assembly that has no unwind table, and that moves its stack and spoils its
// frame pointer as the kernels of OpenBLAS do.
#include <time.h>

void untabled(long steps);

__asm__(".text\n .globl untabled\n .type untabled, @function\n untabled:\n"
	"push %rbx\n push %rbp\n push %r12\n mov %rsp, %rbx\n sub $20000, %rsp\n and $-4096, %rsp\n"
	"1: mov %rdi, %rbp\n dec %rdi\n jnz 1b\n"
	"mov %rbx, %rsp\n pop %r12\n pop %rbp\n pop %rbx\n ret\n .size untabled, . - untabled\n");

static __attribute__((noinline)) void with_frame_pointer(long steps)
{
	volatile char *room = __builtin_alloca((size_t)steps % 100 + 1);
	untabled(steps);
	*room = 0;
}

int main(int count, char **words)
{
	while (clock() < CLOCKS_PER_SEC / 3)
		with_frame_pointer(1000000 + count);
	return !words;
}
