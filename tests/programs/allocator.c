// A program with an allocator of its own, of which only a part within the lock is instrumented.
#include <locale.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PLAIN __attribute__((no_instrument_function))

static _Alignas(16) char heap[1 << 26];
static size_t used_bytes;
static atomic_flag lock;
static int is_ready;

static __attribute__((noinline)) void count_block(void)
{
	used_bytes += 16;
}

PLAIN void *malloc(size_t size)
{
	if (atomic_flag_test_and_set(&lock))
		_exit(9); // It would wait for ever.
	if (is_ready)
		count_block();
	void *block = heap + used_bytes;
	used_bytes += (size | 15) + 1;
	atomic_flag_clear(&lock);
	return block;
}

PLAIN void *calloc(size_t nmemb, size_t size)
{
	return malloc(nmemb * size + 1);
}

PLAIN void *realloc(void *ptr, size_t size)
{
	void *block = malloc(size);
	return ptr ? memmove(block, ptr, size) : block;
}

PLAIN void free(void *ptr)
{
	(void)ptr;
}

PLAIN int main(void)
{
	setlocale(LC_ALL, "C.UTF-8");
	is_ready = 1;
	void *volatile block = malloc(1);
	is_ready = 0;
	free(block);
	return 0;
}
