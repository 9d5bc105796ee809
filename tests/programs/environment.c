// Prints the environment, as each of the ways to reach it gives it, and what lies behind it.
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef LIBRARY
// The loader calls this while it relocates the libraries.
static int none(void)
{
	return 0;
}

static __typeof__(none) *choose(void)
{
	return getenv("UNSET") ? NULL : none;
}

static int chosen(void) __attribute__((ifunc("choose")));

int call_chosen(void)
{
	return chosen();
}
#else
int main(int argc, char **argv, char **variables)
{
	char **end = variables;
	for (; *end; end++)
		puts(*end);
	printf("%d\n", variables == environ);
	for (const Elf64_auxv_t *entry = (const void *)(end + 1); entry->a_type; entry++)
		if (entry->a_type == AT_PAGESZ)
			printf("pages of %d\n", (int)entry->a_un.a_val);
	// Programs that set their title take the strings to follow the arguments.
	printf("%d\n", *environ == argv[argc - 1] + strlen(argv[argc - 1]) + 1);
	for (int i = 1; i < argc; i++)
		printf("%s %s\n", getenv(argv[i]) ?: "unset", secure_getenv(argv[i]) ?: "unset");
	return 0;
}
#endif
