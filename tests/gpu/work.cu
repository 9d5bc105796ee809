// Work for a real GPU, for nvcc or hipcc. Takes what to do, and prints what the runtime's own
// timers say.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#include <roctracer/roctx.h>
#define GPU(name) hip##name
#define PUSH roctxRangePushA
#define POP roctxRangePop
#else
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#define GPU(name) cuda##name
#define PUSH nvtxRangePushA
#define POP nvtxRangePop
#endif

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <unistd.h>

#define CHECK(call)                                                                                \
	if (GPU(Error_t) error = GPU(call)) {                                                      \
		fprintf(stderr, "%s: %s\n", #call, GPU(GetErrorString)(error));                    \
		exit(1);                                                                           \
	}

template <typename T> __global__ void spin(T *data, long long cycles)
{
	for (long long start = clock64(); clock64() - start < cycles;)
		continue;
	data[threadIdx.x] += 1;
}

static const size_t size_bytes = 64 << 20;
static float *data;
static GPU(Stream_t) streams[2];

// Prints the ms that a kernel took on each of two streams.
static void overlap()
{
	GPU(Event_t) events[2][2];
	PUSH("streams");
	for (int i = 0; i < 2; i++) {
		CHECK(EventCreate(&events[i][0]));
		CHECK(EventCreate(&events[i][1]));
		CHECK(EventRecord(events[i][0], streams[i]));
		spin<<<dim3(2, 3), 64, 256, streams[i]>>>(data, 50000000);
		CHECK(EventRecord(events[i][1], streams[i]));
	}
	POP();
	CHECK(DeviceSynchronize());
	for (int i = 0; i < 2; i++) {
		float ms;
		CHECK(EventElapsedTime(&ms, events[i][0], events[i][1]));
		printf("%f\n", ms);
	}
}

static void copy()
{
	void *host = calloc(1, size_bytes);
	CHECK(Memcpy(data, host, size_bytes, GPU(MemcpyHostToDevice)));
	CHECK(MemsetAsync(data, 0, size_bytes, streams[0]));
	CHECK(DeviceSynchronize());
	CHECK(Memcpy(host, data, size_bytes / 2, GPU(MemcpyDeviceToHost)));
	free(host);
}

static void replay_graph()
{
	GPU(Graph_t) graph;
	GPU(GraphExec_t) runnable;
	CHECK(StreamBeginCapture(streams[0], GPU(StreamCaptureModeGlobal)));
	for (int i = 0; i < 5; i++)
		spin<<<1, 64, 0, streams[0]>>>(data, 1000);
	CHECK(StreamEndCapture(streams[0], &graph));
	CHECK(GraphInstantiateWithFlags(&runnable, graph, 0));
	for (int i = 0; i < 3; i++)
		CHECK(GraphLaunch(runnable, streams[0]));
}

// Prints the ns that each launch took.
static void launch(int count)
{
	auto start = std::chrono::steady_clock::now();
	for (int i = 0; i < count; i++)
		spin<<<1, 64, 0, streams[0]>>>(data, 0);
	CHECK(DeviceSynchronize());
	std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
	printf("%f\n", taken.count() / count);
}

static void burn(int seconds)
{
	auto end = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
	while (std::chrono::steady_clock::now() < end) {
		spin<<<1024, 256, 0, streams[0]>>>(data, 10000000);
		CHECK(DeviceSynchronize());
	}
}

int main(int count, char **words)
{
	std::string mode = count > 1 ? words[1] : "";
	CHECK(StreamCreateWithFlags(&streams[0], GPU(StreamNonBlocking)));
	CHECK(StreamCreateWithFlags(&streams[1], GPU(StreamNonBlocking)));
	CHECK(Malloc(&data, size_bytes));
	spin<<<1, 1>>>(data, 0);
	CHECK(DeviceSynchronize());
	if (mode == "streams")
		overlap();
	else if (mode == "copies")
		copy();
	else if (mode == "graph")
		replay_graph();
	else if (mode == "burn")
		burn(10);
	else if (count > 2)
		launch(atoi(words[2]));
	CHECK(DeviceSynchronize());
	if (mode == "kill") {
		sleep(1);
		raise(SIGKILL);
	}
	CHECK(Free(data));
	return 0;
}
