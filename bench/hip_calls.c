// Prints the ns that a call of HIP takes. Takes the function, and how often to call it. Without a
// device the calls fail, but only after they have passed the tracer.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

struct dimensions {
	unsigned x, y, z;
};

int hipGetDevice(int *device);
int hipMalloc(void **address, size_t size);
int hipLaunchKernel(const void *function, struct dimensions blocks, struct dimensions block,
		    void **arguments, size_t shared_bytes, void *stream);

static void call(char function)
{
	static int device;
	static void *address;
	if (function == 'G')
		hipGetDevice(&device);
	else if (function == 'M')
		hipMalloc(&address, 0);
	else
		hipLaunchKernel(NULL, (struct dimensions){ 1, 1, 1 },
				(struct dimensions){ 64, 1, 1 }, NULL, 0, NULL);
}

int main(int count, char **words)
{
	if (count != 3)
		return 2;
	char function = words[1][strlen("hip")];
	long calls = atol(words[2]);
	call(function);
	int64_t start_ns = kl_now_ns();
	for (long i = 1; i < calls; i++)
		call(function);
	printf("%f\n", (double)(kl_now_ns() - start_ns) / (double)calls);
	return 0;
}
