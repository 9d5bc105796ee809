// A library with hooks of its own for -finstrument-functions, which counts their calls.
#include <stdio.h>

static _Atomic int count;

void enter_function(void) __asm__("__cyg_profile_func_enter");
void exit_function(void) __asm__("__cyg_profile_func_exit");

void enter_function(void)
{
	count += 1000;
}

void exit_function(void)
{
	count++;
}

__attribute__((destructor)) static void report(void)
{
	printf("%d\n", count);
}
