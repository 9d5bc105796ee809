// The kernels with which `kernlight roofline` measures a device. T is a vector type, and S its scalar.
// `zero` is 0, which the compiler cannot know, so it can neither hoist the work nor drop it.
#pragma OPENCL FP_CONTRACT ON
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#define EACH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11)
#define BEGIN(i) T x##i = (T)((S)(i + zero));
#define STEP(i) x##i = x##i * a + b;
#define ADD(i) +x##i

// Twelve chains keep two pipelines of six stages full.
kernel void compute(global T *data, uint zero, uint rounds, uint span, uint mask)
{
	T a = data[zero], b = data[get_local_id(0) & 1];
	EACH(BEGIN)
	for (uint round = 0; round < rounds; round++) {
		EACH(STEP) EACH(STEP) EACH(STEP) EACH(STEP)
	}
	if (zero)
		data[get_global_id(0)] = EACH(ADD);
}

#define WALK(from, first)                                                                          \
	T a = 0, b = 0, c = 0, d = 0;                                                              \
	for (uint round = 0, part = span / 4; round < rounds; round++)                             \
		for (uint i = get_local_id(0), at = (first) + round * zero; i < part;              \
		     i += get_local_size(0)) {                                                     \
			a += from[at + i];                                                         \
			b += from[at + part + i];                                                  \
			c += from[at + 2 * part + i];                                              \
			d += from[at + 3 * part + i];                                              \
		}                                                                                  \
	if (zero)                                                                                  \
		data[get_global_id(0)] = a + b + c + d;

// Each work-group reads `span` vectors, as four streams. The mask bounds what all read together.
kernel void read_global(global T *data, uint zero, uint rounds, uint span, uint mask)
{
	WALK(data, (uint)(get_group_id(0) + round) * span & mask)
}

kernel void read_local(global T *data, uint zero, uint rounds, uint span, uint mask)
{
	local T shared[8192 / sizeof(T)];
	for (uint i = get_local_id(0); i < span; i += get_local_size(0))
		shared[i] = data[i];
	barrier(CLK_LOCAL_MEM_FENCE);
	WALK(shared, 0)
}
