#include "record/mpi/functions.h"

#include <string.h>

enum {
#define KL_MPI(name, ...) INDEX_OF_##name,
#include "record/mpi/functions.def"
#undef KL_MPI
	FUNCTION_COUNT
};

static const struct kl_gpu_runtime runtime = { KL_SOURCE_MPI };
static struct kl_mpi_function functions[FUNCTION_COUNT];

#define WRAPPER(name, form)                                                                        \
	static int name##_##form(KL_MPI_PARAMETERS)                                                \
	{                                                                                          \
		return kl_mpi_call(&functions[INDEX_OF_##name], form,                              \
				   (uintptr_t[]){ 0, a, b, c, d, e, f, g, h, i, j, k, l, m });     \
	}
#define KL_MPI(name, ...) WRAPPER(name, 0) WRAPPER(name, 1) WRAPPER(name, 2) WRAPPER(name, 3)
#include "record/mpi/functions.def"
#undef KL_MPI

static struct kl_mpi_function functions[FUNCTION_COUNT] = {
#define KL_MPI(name, role, ...)                                                                    \
	{ { &runtime, "MPI_" #name },                                                              \
	  KL_MPI_##role,                                                                           \
	  .wrappers = { name##_0, name##_1, name##_2, name##_3 },                                  \
	  __VA_ARGS__ },
#include "record/mpi/functions.def"
};

struct kl_mpi_function *kl_mpi_function_find(const char *symbol, unsigned *ret_form)
{
	*ret_form = *symbol == 'P' ? KL_MPI_PROFILING : 0;
	symbol += *symbol == 'P';
	if (strncmp(symbol, "MPI_", strlen("MPI_")) != 0)
		return NULL;
	size_t length = strlen(symbol);
	if (!strcmp(symbol + length - strlen("_c"), "_c")) {
		*ret_form |= KL_MPI_LARGE;
		length -= strlen("_c");
	}
	for (struct kl_mpi_function *function = functions; function < functions + FUNCTION_COUNT;
	     function++)
		if (!strncmp(function->recorded.text, symbol, length) &&
		    !function->recorded.text[length])
			return function;
	return NULL;
}
