#include "import/import.h"

#include <limits.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "import/copier.h"
#include "import/metadata.h"
#include "import/nesting.h"

struct import {
	struct kl_copier copier;
	struct kl_metadata metadata;
};

static void import_cleanup(struct import *import)
{
	kl_copier_deinit(&import->copier);
	kl_metadata_deinit(&import->metadata);
}

static struct kl_error *add(struct import *import, struct kl_trace *trace)
{
	KL_TRY(kl_metadata_add(&import->metadata, trace));
	KL_TRY(kl_copier_add(&import->copier, trace));
	return trace->is_own ? NULL : kl_nesting_add(&import->copier);
}

static struct kl_error *finish(struct import *import)
{
	kl_metadata_write(&import->metadata, import->copier.writer);
	kl_copier_finish(&import->copier);
	return kl_writer_finish(import->copier.writer);
}

struct kl_error *kl_import(const char *const *inputs, size_t count, const char *output)
{
	KL_SCOPED(import) struct import import = { 0 };
	KL_TRY(kl_writer_open(output, &import.copier.writer));
	for (size_t i = 0; i < count; i++) {
		KL_SCOPED(kl_trace_close) struct kl_trace *trace = NULL;
		KL_TRY(kl_trace_open(inputs[i], &trace));
		KL_TRY(add(&import, trace));
	}
	return finish(&import);
}

static struct kl_error *convert(struct kl_trace *trace, const char *output, struct kl_trace **ret)
{
	KL_SCOPED(import) struct import import = { 0 };
	KL_TRY(kl_writer_open(output, &import.copier.writer));
	KL_TRY(add(&import, trace));
	KL_TRY(finish(&import));
	KL_SCOPED(kl_trace_close) struct kl_trace *converted = NULL;
	KL_TRY(kl_trace_open(output, &converted));
	KL_TRY(kl_store_rename(converted->store, kl_store_path(trace->store)));
	*ret = kl_take(converted);
	return NULL;
}

struct kl_error *kl_import_open(const char *path, bool needs_totals, struct kl_trace **ret)
{
	KL_SCOPED(kl_trace_close) struct kl_trace *trace = NULL;
	KL_TRY(kl_trace_open(path, &trace));
	if (trace->is_own || !(needs_totals || trace->describes_ops)) {
		*ret = kl_take(trace);
		return NULL;
	}
	char directory[PATH_MAX], file[PATH_MAX + sizeof("/trace.rpd")];
	snprintf(directory, sizeof(directory), "%s/kernlight-converted-XXXXXX",
		 kl_temporary_directory());
	if (!mkdtemp(directory))
		return kl_error_errno("cannot convert %s in %s", path, kl_temporary_directory());
	snprintf(file, sizeof(file), "%s/trace.rpd", directory);
	struct kl_error *err = convert(trace, file, ret);
	unlink(file);
	rmdir(directory);
	return err;
}
