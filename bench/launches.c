// Launches a small kernel COUNT times, finishing after every BATCH, and prints the nanoseconds
// each.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

static bool launch(cl_command_queue queue, cl_kernel kernel, long count, long batch)
{
	const size_t items = 64;
	for (long i = 1; i <= count; i++)
		if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL) ||
		    (i % batch == 0 && clFinish(queue)))
			return false;
	return !clFinish(queue);
}

int main(int argc, char **argv)
{
	const char *source = "kernel void add(global float *a) { a[get_global_id(0)] += 1; }";
	cl_platform_id platform;
	cl_device_id device;
	if (argc != 3 || clGetPlatformIDs(1, &platform, NULL) ||
	    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
		return 2;
	long count = atol(argv[1]), batch = atol(argv[2]);
	cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
	cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
	clBuildProgram(program, 1, &device, NULL, NULL, NULL);
	cl_kernel kernel = clCreateKernel(program, "add", NULL);
	cl_mem buffer = clCreateBuffer(context, 0, 64 * sizeof(float), NULL, NULL);
	clSetKernelArg(kernel, 0, sizeof(buffer), &buffer);
	if (!launch(queue, kernel, 1000, batch))
		return 1;
	int64_t start_ns = kl_now_ns();
	if (!launch(queue, kernel, count, batch))
		return 1;
	printf("%f\n", (double)(kl_now_ns() - start_ns) / (double)count);
	return 0;
}
