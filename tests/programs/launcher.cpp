// Launches one OpenCL kernel from two places: 3 times and 2 times.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

namespace app
{
struct Queue {
	cl_command_queue queue;
	cl_kernel kernel;

	__attribute__((always_inline)) void launch()
	{
		size_t size = 1;
		clEnqueueNDRangeKernel(queue, kernel, 1, 0, &size, 0, 0, 0, 0); // The launch.
	}
};

__attribute__((noinline)) void forward(Queue &queue, int times)
{
	while (times--)
		queue.launch();
	clFinish(queue.queue);
}

__attribute__((noinline)) void backward(Queue &queue)
{
	queue.launch();
	clFinish(queue.queue);
}
} // namespace app

int main()
{
	cl_platform_id platform;
	cl_device_id device;
	clGetPlatformIDs(1, &platform, 0);
	clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, 0);
	cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
	const char *source = "kernel void idle() {}";
	cl_program program = clCreateProgramWithSource(context, 1, &source, 0, 0);
	clBuildProgram(program, 1, &device, "", 0, 0);
	app::Queue queue = { clCreateCommandQueueWithProperties(context, device, 0, 0),
			     clCreateKernel(program, "idle", 0) };
	app::forward(queue, 3);
	for (volatile int i = 0; i < 2; i = i + 1)
		app::backward(queue);
	return 0;
}
