// Uses OpenCL in the way that the first argument names.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <clblast_c.h>
#include <kernlight/kernlight.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
	((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))
#define OK(call) CHECK((call) == CL_SUCCESS)

enum {
	ITEMS = 1024
};

static cl_device_id device;
static cl_context context;
static cl_program program;
static cl_command_queue queue;
static cl_mem buffer;
static float host[ITEMS];
static const size_t grid[] = { 64, 16 }, group[] = { 8, 2 };

static cl_kernel make_kernel(const char *name)
{
	cl_kernel kernel = clCreateKernel(program, name, NULL);
	OK(clSetKernelArg(kernel, 0, sizeof(buffer), &buffer));
	return kernel;
}

static void launch(cl_command_queue on, cl_kernel kernel, const cl_event *after, cl_event *ret)
{
	OK(clEnqueueNDRangeKernel(on, kernel, 2, NULL, grid, group, after != NULL, after, ret));
}

static void basics(void)
{
	cl_kernel add = make_kernel("add");
	cl_mem other = clCreateBuffer(context, 0, sizeof(host), NULL, NULL);
	OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof(host), host, 0, NULL, NULL));
	for (int i = 0; i < 5; i++)
		launch(queue, add, NULL, NULL);
	OK(clEnqueueNDRangeKernel(queue, make_kernel("slow"), 1, NULL, grid, NULL, 0, NULL, NULL));
	CHECK(clEnqueueNDRangeKernel(queue, add, 9, NULL, NULL, NULL, 0, NULL, NULL) ==
	      CL_INVALID_WORK_DIMENSION);
	OK(clEnqueueFillBuffer(queue, other, host, sizeof(float), 0, 64, 0, NULL, NULL));
	OK(clEnqueueCopyBuffer(queue, buffer, other, 0, 0, 2048, 0, NULL, NULL));
	const size_t origin[3] = { 0 }, box[] = { 16, 4, 2 };
	OK(clEnqueueReadBufferRect(queue, other, CL_TRUE, origin, origin, box, 0, 0, 0, 0, host, 0,
				   NULL, NULL));
	cl_int status;
	float *mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 4096, 0, NULL,
					   NULL, &status);
	CHECK(!status && mapped[ITEMS - 1] == 5);
	OK(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
	OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 1024, host, 0, NULL, NULL));
}

static void images(void)
{
	const cl_image_format format = { CL_RGBA, CL_UNSIGNED_INT8 };
	const cl_image_desc shape = { .image_type = CL_MEM_OBJECT_IMAGE2D, 16, 16 };
	cl_mem one = clCreateImage(context, 0, &format, &shape, NULL, NULL),
	       other = clCreateImage(context, 0, &format, &shape, NULL, NULL);
	const size_t origin[3] = { 0 }, boxes[][3] = {
		{ 16, 16, 1 }, { 8, 8, 1 }, { 4, 4, 1 }, { 2, 4, 1 }, { 2, 2, 1 },
	};
	OK(clEnqueueWriteImage(queue, one, CL_FALSE, origin, boxes[0], 0, 0, host, 0, NULL, NULL));
	OK(clEnqueueCopyImage(queue, one, other, origin, origin, boxes[1], 0, NULL, NULL));
	OK(clEnqueueCopyImageToBuffer(queue, one, buffer, origin, boxes[2], 0, 0, NULL, NULL));
	OK(clEnqueueCopyBufferToImage(queue, buffer, other, 0, origin, boxes[3], 0, NULL, NULL));
	OK(clEnqueueReadImage(queue, other, CL_TRUE, origin, boxes[4], 0, 0, host, 0, NULL, NULL));
	OK(clEnqueueFillImage(queue, one, (cl_uint[4]){ 0 }, origin, boxes[0], 0, NULL, NULL));
	size_t pitch;
	void *mapped = clEnqueueMapImage(queue, one, CL_TRUE, CL_MAP_READ, origin, boxes[0], &pitch,
					 NULL, 0, NULL, NULL, NULL);
	OK(clEnqueueUnmapMemObject(queue, one, mapped, 0, NULL, NULL));
	OK(clFinish(queue));
}

static void do_nothing(void *unused)
{
	(void)unused;
}

static void rare(void)
{
	const size_t origin[3] = { 0 }, box[] = { 16, 4, 2 }, smaller[] = { 8, 2, 2 };
	cl_mem other = clCreateBuffer(context, 0, sizeof(host), NULL, NULL);
	OK(clEnqueueWriteBufferRect(queue, other, CL_TRUE, origin, origin, box, 0, 0, 0, 0, host, 0,
				    NULL, NULL));
	OK(clEnqueueCopyBufferRect(queue, other, buffer, origin, origin, smaller, 0, 0, 0, 0, 0,
				   NULL, NULL));
	OK(clEnqueueMigrateMemObjects(queue, 1, &other, 0, 0, NULL, NULL));
	OK(clEnqueueTask(queue, make_kernel("add"), 0, NULL, NULL));
	OK(clEnqueueNativeKernel(queue, do_nothing, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
	void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof(host), 0);
	OK(clEnqueueSVMMemFill(queue, shared, host, sizeof(float), 64, 0, NULL, NULL));
	OK(clEnqueueSVMMemcpy(queue, CL_TRUE, shared, host, 48, 0, NULL, NULL));
	OK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, shared, 48, 0, NULL, NULL));
	OK(clEnqueueSVMUnmap(queue, shared, 0, NULL, NULL));
	OK(clFinish(queue));
}

static void show_queue(cl_command_queue shown)
{
	cl_ulong properties = 0, list[8] = { 0 }, start = 0, end = 0;
	size_t size = 0;
	cl_event event;
	OK(clGetCommandQueueInfo(shown, CL_QUEUE_PROPERTIES, sizeof(properties), &properties,
				 NULL));
	OK(clGetCommandQueueInfo(shown, CL_QUEUE_PROPERTIES_ARRAY, sizeof(list), list, &size));
	launch(shown, make_kernel("add"), NULL, &event);
	OK(clFinish(shown));
	cl_int status = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, 8, &start, NULL);
	clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &end, NULL);
	printf("%lu %zu %lu %lu %d\n", properties, size, list[0], list[1], status);
	if (!status)
		fprintf(stderr, "%lu\n", end - start);
}

static void queues(void)
{
	const cl_ulong unordered[] = { CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
				       0 };
	show_queue(queue);
	show_queue(clCreateCommandQueueWithProperties(context, device, NULL, NULL));
	show_queue(clCreateCommandQueueWithProperties(context, device, (cl_ulong[]){ 0 }, NULL));
	show_queue(clCreateCommandQueueWithProperties(context, device, unordered, NULL));
	show_queue(clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL));
	cl_int status;
	CHECK(!clCreateCommandQueueWithProperties(context, device, (cl_ulong[]){ 1, 1, 0 },
						  &status));
	printf("%d\n", status);
}

// The kernel runs while another region is open.
static void deferred(void)
{
	cl_event gate = clCreateUserEvent(context, NULL);
	kl_region_push("outer");
	kl_region_push("launcher");
	launch(queue, make_kernel("slow"), &gate, NULL);
	kl_region_pop();
	kl_region_pop();
	kl_region_push("bystander");
	OK(clSetUserEventStatus(gate, CL_COMPLETE));
	OK(clFinish(queue));
	kl_region_pop();
}

static void *launch_many(void *unused)
{
	cl_command_queue own = clCreateCommandQueue(context, device, 0, NULL);
	cl_kernel kernel = make_kernel("add");
	for (int i = 0; i < 5000; i++) {
		launch(own, kernel, NULL, NULL);
		if (i % 50 == 49)
			OK(clFinish(own));
	}
	return unused;
}

static void threads(void)
{
	pthread_t all[3];
	launch(queue, make_kernel("add"), NULL, NULL);
	OK(clFinish(queue));
	for (int i = 0; i < 3; i++)
		pthread_create(&all[i], NULL, launch_many, NULL);
	for (int i = 0; i < 3; i++)
		pthread_join(all[i], NULL);
}

static void unwaited(void)
{
	cl_kernel kernel = make_kernel("slow");
	launch(queue, kernel, NULL, NULL);
	OK(clFinish(queue));
	for (int i = 0; i < 20; i++)
		launch(queue, kernel, NULL, NULL);
}

static void stuck(void)
{
	cl_event gate = clCreateUserEvent(context, NULL);
	launch(queue, make_kernel("add"), NULL, NULL);
	OK(clFinish(queue));
	launch(queue, make_kernel("add"), &gate, NULL);
}

static void stopped(void)
{
	cl_event gate = clCreateUserEvent(context, NULL);
	launch(queue, make_kernel("add"), &gate, NULL);
	kl_stop();
	launch(queue, make_kernel("slow"), NULL, NULL);
	OK(clSetUserEventStatus(gate, CL_COMPLETE));
	OK(clFinish(queue));
}

static void blas(void)
{
	cl_mem y = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(host), host, NULL);
	OK(clEnqueueFillBuffer(queue, buffer, &(float){ 2 }, 4, 0, sizeof(host), 0, NULL, NULL));
	for (int i = 0; i < 3; i++)
		CHECK(CLBlastSaxpy(ITEMS, 3, buffer, 0, 1, y, 0, 1, &queue, NULL) ==
		      CLBlastSuccess);
	OK(clEnqueueReadBuffer(queue, y, CL_TRUE, 0, sizeof(host), host, 0, NULL, NULL));
	CHECK(host[7] == 18);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "basics", basics },	  { "queues", queues }, { "deferred", deferred },
		{ "threads", threads },	  { "stuck", stuck },	{ "stopped", stopped },
		{ "unwaited", unwaited }, { "blas", blas },	{ "images", images },
		{ "rare", rare },
	};
	const char *source = "kernel void add(global float *a) { a[get_global_id(1) * 64 + "
			     "get_global_id(0)]++; }"
			     "kernel void slow(global volatile float *a) { for (int i = 0; i < "
			     "2000; i++) a[0]++; }";
	cl_platform_id platform;
	OK(clGetPlatformIDs(1, &platform, NULL));
	OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
	context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	queue = clCreateCommandQueue(context, device, 0, NULL);
	buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(host), host, NULL);
	program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
	OK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
	for (size_t i = 0; argc == 2 && i < sizeof(modes) / sizeof(modes[0]); i++)
		if (!strcmp(argv[1], modes[i].name)) {
			modes[i].run();
			return 0;
		}
	return 2;
}
