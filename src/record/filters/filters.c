#include "record/filters/filters.h"

#include <fnmatch.h>

#include "base/buffer.h"
#include "record/session.h"

// "forward" matches Net.forward, as do "Net.*" and "model.Net.forward"; and Net::forward too.
static bool matches_function(const char *pattern, const struct kl_filter_subject *subject)
{
	const char *dot = strrchr(subject->name, '.');
	dot = dot ? dot : strrchr(subject->name, ':');
	KL_SCOPED(kl_buffer) struct kl_buffer full = { 0 };
	kl_buffer_printf(&full, "%s.%s", subject->module, subject->name);
	return !fnmatch(pattern, subject->name, 0) || (dot && !fnmatch(pattern, dot + 1, 0)) ||
	       (strchr(pattern, '.') && !fnmatch(pattern, kl_buffer_text(&full), 0));
}

// A package stands for its modules too. A pattern with a slash is for the file.
static bool matches_module(const char *pattern, const struct kl_filter_subject *subject)
{
	if (strchr(pattern, '/'))
		return !fnmatch(pattern, subject->file, FNM_LEADING_DIR);
	KL_SCOPED(kl_buffer) struct kl_buffer within = { 0 };
	kl_buffer_printf(&within, "%s.*", pattern);
	if (!fnmatch(pattern, subject->module, 0) ||
	    !fnmatch(kl_buffer_text(&within), subject->module, 0))
		return true;
	// The main script also goes by the name of its file.
	const char *slash = strrchr(subject->file, '/'), *base = slash ? slash + 1 : subject->file;
	within.count = 0;
	kl_buffer_printf(&within, "%s.py", pattern);
	return (!strcmp(subject->module, "__main__") || !strcmp(subject->module, "__mp_main__")) &&
	       !fnmatch(kl_buffer_text(&within), base, 0);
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
