// What the C tests share: cmocka, seeded random numbers, and a scratch directory for each test.
#ifndef KL_TESTS_SUPPORT_H
#define KL_TESTS_SUPPORT_H

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"

// A failed assertion does not return, which cmocka's header does not tell the analyzer.
#ifdef __clang_analyzer__
#undef assert_true
#undef assert_non_null
#define assert_true(condition) ((condition) ? (void)0 : abort())
#define assert_non_null(pointer) assert_true(pointer)
#endif

#define assert_ok(expression) assert_string_equal(message_of(expression), "no error")

// Checks that the expression gives an error whose message contains `part`.
#define assert_fails(expression, part)                                                             \
	do {                                                                                       \
		const char *message_ = message_of(expression);                                     \
		if (!strstr(message_, part))                                                       \
			fail_msg("expected \"%s\" in \"%s\"", part, message_);                     \
	} while (0)

// Consumes err. The result is valid until the next call.
static inline const char *message_of(struct kl_error *err)
{
	static char message[2 * PATH_MAX];
	snprintf(message, sizeof(message), "%s", err ? err->message : "no error");
	kl_error_destroy(err);
	return message;
}

// Knuth's MMIX generator. Its low bits have short periods, so the high ones are folded in.
static inline uint64_t random_word(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	uint64_t mixed = (*seed ^ *seed >> 32) * 6364136223846793005U;
	return mixed ^ mixed >> 32;
}

static inline size_t random_below(uint64_t *seed, size_t limit)
{
	return random_word(seed) % limit;
}

// Every width and both signs are equally likely.
static inline int64_t random_integer(uint64_t *seed)
{
	int64_t word = (int64_t)random_word(seed);
	return word >> random_below(seed, 64);
}

// A write past the limit then fails with EFBIG. RLIM_INFINITY lifts it.
static inline void limit_file_size(rlim_t size_bytes)
{
	struct rlimit limit;
	signal(SIGXFSZ, SIG_IGN);
	assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
	limit.rlim_cur = KL_MIN(size_bytes, limit.rlim_max);
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static inline int enter_scratch(void **state)
{
	char *path;
	if (asprintf(&path, "%s/kernlight-test-XXXXXX", kl_temporary_directory()) < 0)
		return -1;
	*state = mkdtemp(path) ? realpath(path, NULL) : NULL;
	free(path);
	return *state ? chdir(*state) : -1;
}

static inline int remove_entry(const char *path, KL_UNUSED const struct stat *status,
			       KL_UNUSED int type, KL_UNUSED struct FTW *position)
{
	return remove(path);
}

static inline int remove_scratch(void **state)
{
	KL_SCOPED(free) char *path = *state;
	limit_file_size(RLIM_INFINITY);
	return chdir("/") || nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

// A test that runs in an empty working directory, which is removed even if the test fails.
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, remove_scratch)

// The sorted names in the working directory, hidden ones too. Valid until the next call.
static inline const char *listing(void)
{
	static char names[PATH_MAX];
	struct dirent **entries;
	int count = scandir(".", &entries, NULL, alphasort);
	assert_true(count >= 0);
	char *end = names;
	*end = '\0';
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		if (strcmp(name, ".") && strcmp(name, ".."))
			end += sprintf(end, "%s%s", end == names ? "" : " ", name);
		free(entries[i]);
	}
	free(entries);
	return names;
}

static inline void write_file(const char *path, const char *text)
{
	KL_SCOPED(close) int fd = open(path, O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC, 0666);
	assert_true(fd >= 0 && kl_write_all(fd, text, strlen(text), -1));
}

// The start of a file, valid until the next call.
static inline const char *file_text(const char *path)
{
	static char text[256];
	KL_SCOPED(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = read(fd, text, sizeof(text) - 1);
	assert_true(size >= 0);
	text[size] = '\0';
	return text;
}

static inline size_t file_bytes(const char *path)
{
	struct stat status;
	assert_int_equal(stat(path, &status), 0);
	return (size_t)status.st_size;
}

#endif
