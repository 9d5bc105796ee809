#include "record/filters/filters.h"

#include <fnmatch.h>

#include <string.h>

#include "record/lock.h"
#include "record/session.h"

// Texts put together, without malloc.
struct joined {
	size_t size_bytes;
	char *mapped, small[512];
};

static void joined_cleanup(struct joined *joined)
{
	kl_memory_destroy(kl_take(joined->mapped), joined->size_bytes);
}

// The result lasts until the next call.
static const char *join(struct joined *joined, const char *first, const char *second)
{
	joined_cleanup(joined);
	joined->size_bytes = strlen(first) + strlen(second) + sizeof(".");
	char *text = joined->small;
	if (joined->size_bytes > sizeof(joined->small) &&
	    !(text = joined->mapped = kl_memory_create(joined->size_bytes)))
		return "";
	stpcpy(stpcpy(stpcpy(text, first), "."), second);
	return text;
}

// "forward" matches Net.forward, as do "Net.*" and "model.Net.forward"; and Net::forward too.
static bool matches_function(const char *pattern, const struct kl_filter_subject *subject)
{
	const char *dot = strrchr(subject->name, '.');
	dot = dot ? dot : strrchr(subject->name, ':');
	KL_SCOPED(joined) struct joined room = { 0 };
	return !fnmatch(pattern, subject->name, 0) || (dot && !fnmatch(pattern, dot + 1, 0)) ||
	       (strchr(pattern, '.') &&
		!fnmatch(pattern, join(&room, subject->module, subject->name), 0));
}

// A package stands for its modules too. A pattern with a slash is for the file.
static bool matches_module(const char *pattern, const struct kl_filter_subject *subject)
{
	if (strchr(pattern, '/'))
		return !fnmatch(pattern, subject->file, FNM_LEADING_DIR);
	KL_SCOPED(joined) struct joined room = { 0 };
	if (!fnmatch(pattern, subject->module, 0) ||
	    !fnmatch(join(&room, pattern, "*"), subject->module, 0))
		return true;
	// The main script also goes by the name of its file.
	const char *slash = strrchr(subject->file, '/'), *base = slash ? slash + 1 : subject->file;
	return (!strcmp(subject->module, "__main__") || !strcmp(subject->module, "__mp_main__")) &&
	       !fnmatch(join(&room, pattern, "py"), base, 0);
}

bool kl_filters_pass(const struct kl_filter_subject *subject)
{
	bool has_includes = false, is_included = false;
	for (const char *filter = kl_control->settings.filters; *filter;
	     filter += strlen(filter) + 1) {
		bool by_module =
			*filter == KL_FILTER_INCLUDE_MODULE || *filter == KL_FILTER_EXCLUDE_MODULE;
		bool includes = *filter == KL_FILTER_INCLUDE || *filter == KL_FILTER_INCLUDE_MODULE;
		bool matches = (by_module ? matches_module : matches_function)(filter + 1, subject);
		if (matches && !includes)
			return false;
		has_includes |= includes;
		is_included |= matches;
	}
	return is_included || !has_includes;
}
