#include "spool/environment.h"

#include <string.h>

// A variable that holds a list, to which one entry is added. Ours goes last, since sanitizers and
// allocators that the user preloads must come first. It follows a colon whenever the variable was
// set, so that an empty one comes back empty.
struct list {
	const char *prefix; // The name and "=".
	const char *entry;  // Follows the package directory, if it starts with a slash.
};

static const struct list lists[] = {
	{ "LD_PRELOAD=", "/" KL_PRELOAD_FILE },
	// A program with a shared ASan runtime refuses to start after any preloaded library. The
	// quotes tell our entry from the same option of the user's.
	{ "ASAN_OPTIONS=", "verify_asan_link_order='0'" },
};

static const char spool_prefix[] = KL_SPOOL_VARIABLE "=";

bool kl_environment_joins_another(const struct kl_control *control, char *const *variables)
{
	for (; variables && *variables; variables++)
		if (kl_starts_with(*variables, spool_prefix))
			return strcmp(*variables + strlen(spool_prefix), control->spool) != 0;
	return false;
}

static const struct list *find_list(const char *variable)
{
	for (const struct list *list = lists; list < lists + KL_COUNT(lists); list++)
		if (kl_starts_with(variable, list->prefix))
			return list;
	return NULL;
}

// Takes out the entry of any install, with the separator that came with it. Returns false if the
// variable had only that, and so was unset.
static bool remove_entry(const struct list *list, char *variable)
{
	char *value = variable + strlen(list->prefix);
	size_t entry_length = strlen(list->entry);
	for (char *start = value, *end;; start = end + 1) {
		end = start + strcspn(start, ": ");
		if ((size_t)(end - start) >= entry_length &&
		    !memcmp(end - entry_length, list->entry, entry_length)) {
			if (start == value && !*end)
				return false;
			char *from = start == value ? end + 1 : end;
			memmove(start == value ? start : start - 1, from, strlen(from) + 1);
			return true;
		}
		if (!*end)
			return true;
	}
}

static char *add_entry(const struct kl_control *control, const struct list *list, char *out)
{
	return stpcpy(stpcpy(out, *list->entry == '/' ? control->package : ""), list->entry);
}

static size_t count_variables(char *const *variables)
{
	size_t count = 0;
	while (variables && variables[count])
		count++;
	return count;
}

// For the user's variables, ours and the NULL.
static size_t pointer_bytes(size_t count)
{
	return (count + KL_COUNT(lists) + 2) * sizeof(char *);
}

static size_t list_bytes(const struct kl_control *control, const struct list *list,
			 const char *variable)
{
	return strlen(variable) + sizeof(":") + strlen(control->package) + strlen(list->entry);
}

size_t kl_environment_bytes(const struct kl_control *control, char *const *variables)
{
	size_t count = count_variables(variables);
	size_t bytes = pointer_bytes(count) + sizeof(spool_prefix) + strlen(control->spool);
	for (const struct list *list = lists; list < lists + KL_COUNT(lists); list++)
		bytes += list_bytes(control, list, list->prefix);
	for (size_t i = 0; i < count; i++) {
		const struct list *list = find_list(variables[i]);
		bytes += list ? list_bytes(control, list, variables[i]) : 0;
	}
	return bytes;
}

char **kl_environment_build(const struct kl_control *control, char *const *variables, bool joins,
			    void *memory)
{
	size_t count = count_variables(variables);
	char **result = memory, **next = result, *text = (char *)memory + pointer_bytes(count);
	bool is_set[KL_COUNT(lists)] = { false };
	// Under ldd nothing runs, and packagers would take our libraries for the program's.
	for (size_t i = 0; i < count; i++)
		joins &= !kl_starts_with(variables[i], "LD_TRACE_LOADED_OBJECTS=");
	for (size_t i = 0; i < count; i++) {
		const struct list *list = find_list(variables[i]);
		if (!list) {
			if (!kl_starts_with(variables[i], spool_prefix))
				*next++ = variables[i];
			continue;
		}
		stpcpy(text, variables[i]);
		if (!remove_entry(list, text))
			continue;
		is_set[list - lists] = true;
		*next++ = text;
		text += strlen(text);
		text = (joins ? add_entry(control, list, stpcpy(text, ":")) : text) + 1;
	}
	for (const struct list *list = lists; joins && list < lists + KL_COUNT(lists); list++) {
		if (!is_set[list - lists]) {
			*next++ = text;
			text = add_entry(control, list, stpcpy(text, list->prefix)) + 1;
		}
	}
	if (joins) {
		*next++ = text;
		stpcpy(stpcpy(text, spool_prefix), control->spool);
	}
	*next = NULL;
	return result;
}

// What is cut off a string stays in /proc/PID/environ, whose readers expect a name and a value.
static bool shorten(const struct list *list, char *variable)
{
	static const char name[] = "KERNLIGHT_PADDING=";
	size_t old_length = strlen(variable);
	if (!remove_entry(list, variable))
		return false;
	size_t length = strlen(variable);
	if (length < old_length) {
		memset(variable + length + 1, '_', old_length - length - 1);
		memcpy(variable + length + 1, name, sizeof(name) - 1);
	}
	return true;
}

size_t kl_environment_hide(char **variables)
{
	size_t count = count_variables(variables), kept = 0;
	for (size_t i = 0; i < count; i++) {
		const struct list *list = find_list(variables[i]);
		if (list ? shorten(list, variables[i])
			 : !kl_starts_with(variables[i], spool_prefix))
			variables[kept++] = variables[i];
	}
	if (kept < count)
		variables[kept] = NULL;
	return count - kept;
}
