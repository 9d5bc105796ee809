#include "stack/peek.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// The kernel reads the mask before it refuses the action. No sandbox forbids this call.
bool kl_peek_is_readable(uintptr_t address)
{
	address -= address % KL_PEEK_PAGE_BYTES;
	return address && syscall(SYS_rt_sigprocmask, -1, address, NULL, _NSIG / 8) &&
	       errno == EINVAL;
}

static const char *find_page(struct kl_peeker *peeker, uintptr_t page)
{
	size_t slot = page / KL_PEEK_PAGE_BYTES % KL_PEEK_PAGES;
	uint64_t bit = UINT64_C(1) << slot;
	if (!(peeker->valid_pages & bit) || peeker->pages[slot] != page) {
		peeker->valid_pages &= ~bit;
		if (peeker->pid) {
			struct iovec to = { peeker->copies[slot], KL_PEEK_PAGE_BYTES },
				     from = { (void *)page, KL_PEEK_PAGE_BYTES };
			if (syscall(SYS_process_vm_readv, peeker->pid, &to, 1L, &from, 1L, 0L) !=
			    KL_PEEK_PAGE_BYTES)
				return NULL;
		} else if (!kl_peek_is_readable(page)) {
			return NULL;
		}
		peeker->pages[slot] = page;
		peeker->valid_pages |= bit;
	}
	return peeker->pid ? peeker->copies[slot] : (const char *)page;
}

// Not with memcpy, which a program's sanitizer replaces with one that checks.
__attribute__((no_sanitize_address)) static void copy(char *to, const volatile char *from,
						      size_t size_bytes)
{
	while (size_bytes--)
		*to++ = *from++;
}

bool kl_peek(struct kl_peeker *peeker, uintptr_t address, void *ret, size_t size_bytes)
{
	if (kl_extent_has(peeker->stack, address, size_bytes)) {
		copy(ret, (const char *)address, size_bytes);
		return true;
	}
	for (char *out = ret; size_bytes;) {
		size_t offset = address % KL_PEEK_PAGE_BYTES;
		size_t length = KL_MIN(size_bytes, KL_PEEK_PAGE_BYTES - offset);
		const char *page = find_page(peeker, address - offset);
		if (!page)
			return false;
		copy(out, page + offset, length);
		out += length;
		address += length;
		size_bytes -= length;
	}
	return true;
}
