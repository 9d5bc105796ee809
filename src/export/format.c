#include "export/format.h"

#include <strings.h>

#include "base/file.h"

enum {
	BLOCK_BYTES = 1 << 18
};

const char *const kl_detail_names[KL_DETAIL_COUNT] = {
	[KL_DETAIL_SOURCE] = "source",	       [KL_DETAIL_ARGUMENTS] = "arguments",
	[KL_DETAIL_UNFINISHED] = "unfinished", [KL_DETAIL_GRID] = "grid",
	[KL_DETAIL_WORKGROUP] = "workgroup",   [KL_DETAIL_BYTES] = "bytes",
};

// The first whose suffix fits is chosen, so .speedscope.json comes before .json.
static const struct kl_format *const formats[] = {
	&kl_format_perfetto, &kl_format_speedscope, &kl_format_chrome,
	&kl_format_folded,   &kl_format_svg,
};

struct kl_error *kl_stream_flush(struct kl_stream *stream)
{
	if (stream->bytes.failed || stream->marks.failed)
		return kl_error_nomem();
	if (!kl_write_all(stream->fd, stream->bytes.items, stream->bytes.count, -1))
		return kl_error_errno("cannot write %s", stream->destination);
	stream->bytes.count = 0;
	return NULL;
}

struct kl_error *kl_stream_drain(struct kl_stream *stream)
{
	return stream->bytes.count < BLOCK_BYTES && !stream->bytes.failed ? NULL
									  : kl_stream_flush(stream);
}

void kl_stream_cleanup(struct kl_stream *stream)
{
	kl_buffer_cleanup(&stream->bytes);
	kl_buffer_cleanup(&stream->marks);
}

static bool has_suffix(const struct kl_format *format, const char *path)
{
	size_t length = strlen(path);
	for (size_t i = 0; i < KL_COUNT(format->suffixes) && format->suffixes[i]; i++) {
		const char *suffix = format->suffixes[i];
		if (length >= strlen(suffix) && !strcasecmp(path + length - strlen(suffix), suffix))
			return true;
	}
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
