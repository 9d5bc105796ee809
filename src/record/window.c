#include "record/window.h"

#include <errno.h>
#include <unistd.h>

#include "record/lock.h"
#include "record/process.h"
#include "record/sandbox.h"

enum {
	// A window is this share of the chunks in use, so there are few windows for many threads,
	// and few unused addresses for a single one.
	SIZE_DIVISOR = 2,
	MIN_BYTES = 64 * 1024,
	MAX_BYTES = 64 << 20,
};

struct kl_window {
	struct kl_window *next;
	char *memory;
	size_t offset, size_bytes;
	size_t user_count; // Its chunks in use, and one more while it is the latest.
};

static void drop_user(struct kl_window *window)
{
	if (!window || --window->user_count)
		return;
	struct kl_window **link = &kl_process->windows.all;
	while (*link != window)
		link = &(*link)->next;
	*link = window->next;
	kl_memory_destroy(window->memory, window->size_bytes);
	kl_pool_give(window, sizeof(*window));
}

void kl_window_retire(void)
{
	drop_user(kl_take(kl_process->windows.latest));
}

// With an old size of 0, mremap makes a second mapping of the same file.
static char *map(int fd, size_t offset, size_t size_bytes)
{
	if (fd >= 0)
		return mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			    (off_t)offset);
	if (!kl_sandbox_allows(KL_CALLS_REMAP)) {
		errno = EPERM;
		return MAP_FAILED;
	}
	const struct kl_window *latest = kl_process->windows.latest;
	void *page =
		latest ? latest->memory + (offset - latest->offset) : (void *)kl_process->header;
	return mremap(page, 0, size_bytes, MREMAP_MAYMOVE);
}

static bool add_window(int fd, size_t offset, size_t size_bytes)
{
	struct kl_windows *windows = &kl_process->windows;
	struct kl_window *window = kl_pool_take(sizeof(*window));
	errno = ENOMEM;
	char *memory = window ? map(fd, offset, size_bytes) : MAP_FAILED;
	if (memory == MAP_FAILED) {
		kl_pool_give(window, sizeof(*window));
		return false;
	}
	if (kl_sandbox_allows(KL_CALLS_ADVICE))
		madvise(memory, size_bytes, MADV_DONTFORK);
	kl_window_retire();
	*window = (struct kl_window){ windows->all, memory, offset, size_bytes, 1 };
	windows->all = windows->latest = window;
	return true;
}

char *kl_window_reach(int fd, size_t offset, size_t size_bytes)
{
	const struct kl_windows *windows = &kl_process->windows;
	if (!windows->latest ||
	    offset + size_bytes > windows->latest->offset + windows->latest->size_bytes) {
		size_t page_bytes = (size_t)getpagesize();
		size_t usual_bytes = KL_MIN(windows->chunk_bytes / SIZE_DIVISOR + 1, MAX_BYTES);
		usual_bytes = KL_ROUND_UP(usual_bytes, (size_t)MIN_BYTES);
		if (!add_window(fd, offset - page_bytes,
				page_bytes + KL_MAX(size_bytes, usual_bytes)))
			return NULL;
	}
	return windows->latest->memory + (offset - windows->latest->offset);
}

void kl_window_hold(size_t size_bytes)
{
	kl_process->windows.latest->user_count++;
	kl_process->windows.chunk_bytes += size_bytes;
}

void kl_window_release(void *chunk, size_t size_bytes)
{
	struct kl_window *window = chunk ? kl_process->windows.all : NULL;
	while (window && (uintptr_t)chunk - (uintptr_t)window->memory >= window->size_bytes)
		window = window->next;
	if (!window)
		return;
	// The pages stay in the page cache, but no longer count as the program's memory.
	if (window->user_count > 1 && kl_sandbox_allows(KL_CALLS_ADVICE))
		madvise(chunk, size_bytes, MADV_DONTNEED);
	kl_process->windows.chunk_bytes -= size_bytes;
	drop_user(window);
}
