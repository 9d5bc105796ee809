// A library to preload, which makes the Nth allocation or the Nth file operation fail.
//
//   FAULT_KIND      "memory" or "file"
//   FAULT_AT        N, from 1
//   FAULT_LASTS     If not empty, all later ones fail too.
//   FAULT_PROGRAM   The start of the name of the program to disturb.
//   FAULT_CALLER    Only calls from a library with this in its path count; after "!", the others.
//   FAULT_SIGN      A directory to make when a fault fires.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

#define FAILS(kind, number) fails(kind, number, __builtin_return_address(0))
#define ALSO_NAMED(name, other) extern __typeof__(name) other __attribute__((alias(#name)))

static const char *setting(const char *name)
{
	const char *value = getenv(name);
	return value ? value : "";
}

static int find_caller(struct dl_phdr_info *library, size_t size, void *address)
{
	(void)size;
	const char *wanted = setting("FAULT_CALLER");
	for (const ElfW(Phdr) *part = library->dlpi_phdr;
	     part < library->dlpi_phdr + library->dlpi_phnum; part++)
		if (part->p_type == PT_LOAD &&
		    (size_t)address - library->dlpi_addr - part->p_vaddr < part->p_memsz)
			return !strstr(library->dlpi_name, wanted + (*wanted == '!')) ==
			       (*wanted == '!');
	return false;
}

static bool fails(const char *kind, int number, void *caller)
{
	static atomic_long count;
	const char *program = setting("FAULT_PROGRAM");
	if (strcmp(kind, setting("FAULT_KIND")) != 0 ||
	    strncmp(program_invocation_short_name, program, strlen(program)) != 0 ||
	    !dl_iterate_phdr(find_caller, caller))
		return false;
	long past = ++count - atol(setting("FAULT_AT"));
	if (past < 0 || (past > 0 && !*setting("FAULT_LASTS")))
		return false;
	mkdir(setting("FAULT_SIGN"), 0700);
	errno = number;
	return true;
}

void *malloc(size_t size)
{
	return FAILS("memory", ENOMEM) ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return FAILS("memory", ENOMEM) ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return FAILS("memory", ENOMEM) ? NULL : __libc_realloc(ptr, size);
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
	return FAILS("memory", ENOMEM)
		       ? MAP_FAILED
		       : (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
}
ALSO_NAMED(mmap, mmap64);

// Nothing under test chooses the new address.
void *mremap(void *addr, size_t old_len, size_t new_len, int flags, ...)
{
	return FAILS("memory", ENOMEM) ? MAP_FAILED
				       : (void *)syscall(SYS_mremap, addr, old_len, new_len, flags);
}

int open(const char *file, int oflag, ...)
{
	va_list rest;
	va_start(rest, oflag);
	int mode = oflag & O_CREAT || (oflag & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;
	va_end(rest);
	return FAILS("file", ENFILE) ? -1 : (int)syscall(SYS_openat, AT_FDCWD, file, oflag, mode);
}
ALSO_NAMED(open, open64);

ssize_t write(int fd, const void *buf, size_t n)
{
	return FAILS("file", ENOSPC) ? -1 : syscall(SYS_write, fd, buf, n);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
	return FAILS("file", ENOSPC) ? -1 : syscall(SYS_pwrite64, fd, buf, n, offset);
}
ALSO_NAMED(pwrite, pwrite64);

int posix_fallocate(int fd, off_t offset, off_t len)
{
	return FAILS("file", ENOSPC) || syscall(SYS_fallocate, fd, 0, offset, len) ? errno : 0;
}
