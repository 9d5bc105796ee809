#include "export/format.h"

#include <strings.h>

const char *const kl_detail_names[KL_DETAIL_COUNT] = {
	[KL_DETAIL_SOURCE] = "source",	       [KL_DETAIL_ARGUMENTS] = "arguments",
	[KL_DETAIL_UNFINISHED] = "unfinished", [KL_DETAIL_GRID] = "grid",
	[KL_DETAIL_WORKGROUP] = "workgroup",   [KL_DETAIL_BYTES] = "bytes",
};

static const struct kl_format *const formats[] = { &kl_format_perfetto, &kl_format_chrome };

static bool has_suffix(const struct kl_format *format, const char *path)
{
	const char *suffix = strrchr(path, '.');
	for (size_t i = 0; suffix && i < KL_COUNT(format->suffixes); i++)
		if (format->suffixes[i] && !strcasecmp(suffix, format->suffixes[i]))
			return true;
	return false;
}

struct kl_error *kl_format_find(const char *name, const char *path, const struct kl_format **ret)
{
	KL_SCOPED(kl_buffer) struct kl_buffer choices = { 0 };
	for (size_t i = 0; i < KL_COUNT(formats); i++) {
		if (name ? !strcmp(name, formats[i]->name) : has_suffix(formats[i], path)) {
			*ret = formats[i];
			return NULL;
		}
		kl_buffer_printf(&choices, "%s%s (%s)", i ? ", " : "", formats[i]->name,
				 formats[i]->suffixes[0]);
	}
	if (name)
		return kl_error_new(KL_ERR_USAGE, "unknown format %s; choose from %s", name,
				    kl_buffer_text(&choices));
	return kl_error_new(KL_ERR_USAGE, "the name '%s' tells no format; give --format, one of %s",
			    path, kl_buffer_text(&choices));
}
