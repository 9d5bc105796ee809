// A libFuzzer target: any file of counters is refused with a message, or gives dispatches that each
// match themselves.
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "counters/dispatches.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore(struct kl_log *log KL_UNUSED, enum kl_log_level level KL_UNUSED,
		   const char *text KL_UNUSED)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	KL_SCOPED(close) int fd = memfd_create("input", MFD_CLOEXEC);
	if (!kl_write_all(fd, data, size, 0))
		abort();
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	KL_SCOPED(kl_log) struct kl_log log = { .write = ignore };
	KL_SCOPED(kl_dispatches) struct kl_dispatches table = { 0 };
	KL_SCOPED(kl_match) struct kl_match match = { 0 };
	struct kl_error *err = kl_dispatches_read(
		&table, path, (struct kl_csv_reading){ .channels_per_die = size % 2 * 16 }, &log);
	err = err ?: kl_match_init(&match, &table, &table, true, &log);
	for (size_t row = 0; !err && row < table.rows.count; row++)
		if (match.rows[row] != row)
			abort();
	if (err && err->code != KL_ERR_FORMAT)
		abort();
	kl_error_destroy(err);
	return 0;
}
