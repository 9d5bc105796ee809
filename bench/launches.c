// launches COUNT BATCH [timed] launches a small kernel, finishing after every batch, and prints the
// nanoseconds for each. With "timed" it also asks OpenCL for each kernel's times, as a tracer must.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

static bool is_timed;

static void read_times(cl_event event, cl_int status KL_UNUSED, void *data KL_UNUSED)
{
	cl_ulong ns;
	clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof(ns), &ns, NULL);
	clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof(ns), &ns, NULL);
}

static bool launch(cl_command_queue queue, cl_kernel kernel, long count, long batch)
{
	const size_t items = 64;
	for (long i = 1; i <= count; i++) {
		cl_event event;
		if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL,
					   is_timed ? &event : NULL))
			return false;
		if (is_timed && (clSetEventCallback(event, CL_COMPLETE, read_times, NULL) ||
				 clReleaseEvent(event)))
			return false;
		if (i % batch == 0 && clFinish(queue))
			return false;
	}
	return !clFinish(queue);
}

int main(int argc, char **argv)
{
	const char *source = "kernel void add(global float *a) { a[get_global_id(0)] += 1; }";
	cl_platform_id platform;
	cl_device_id device;
	if (argc < 3 || clGetPlatformIDs(1, &platform, NULL) ||
	    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
		return 2;
	long count = atol(argv[1]), batch = atol(argv[2]);
	cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	is_timed = argc > 3;
	const cl_queue_properties timing[] = { CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0 };
	cl_command_queue queue =
		clCreateCommandQueueWithProperties(context, device, is_timed ? timing : NULL, NULL);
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
