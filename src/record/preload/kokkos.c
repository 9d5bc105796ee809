// Kokkos before 3.7 finds its tool by a variable that later versions warn of, so that is set only
// in a program which links such a version's shared library.
#include <stdlib.h>
#include <string.h>

#include "spool/environment.h"

extern void old_initialize(void) __asm__("_ZN6Kokkos10initializeENS_13InitArgumentsE")
	__attribute__((weak, visibility("default")));

// glibc gives a constructor the program's arguments.
__attribute__((constructor)) static void offer_tool(int count, char **words)
{
	const char *tool = old_initialize ? getenv(KL_KOKKOS_VARIABLE) : NULL;
	if (!tool)
		return;
	// It aborts if this option names another tool.
	for (int i = 1; i < count; i++)
		if (!strncmp(words[i], "--kokkos-tools-lib", strlen("--kokkos-tools-lib")))
			return;
	if (strstr(tool, KL_MARKERS_FILE))
		setenv(KL_OLD_KOKKOS_VARIABLE, tool, false);
}
