// The functions that Kokkos looks for in a tool's library. Its regions, sections, kernels and deep
// copies become regions, and its events marks.
#include <pthread.h>

#include "base/buffer.h"
#include "record/annotations.h"
#include "record/markers/ranges.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

struct space {
	char name[64];
};

struct section {
	char *name;
	uint64_t range; // 0 while it is stopped.
};

static const char regions, kernels;
static struct kl_started_ranges started;
static KL_VEC(struct section) sections;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct kl_label label_of(const char *text)
{
	return (struct kl_label){ text ? text : "", text ? strlen(text) : 0 };
}

// By default Kokkos waits for the device around each kernel once there is a tool.
KL_EXPORT void kokkosp_request_tool_settings(uint32_t count, bool *requires_fences)
{
	if (count)
		*requires_fences = false;
}

KL_EXPORT void kokkosp_push_profile_region(const char *name)
{
	kl_ranges_push(&regions, label_of(name));
}

KL_EXPORT void kokkosp_pop_profile_region(void)
{
	kl_ranges_pop(&regions);
}

#define DEFINE_KERNEL(kind)                                                                        \
	KL_EXPORT void kokkosp_begin_##kind(const char *name, uint32_t device KL_UNUSED,           \
					    uint64_t *ret_id)                                      \
	{                                                                                          \
		*ret_id = 0;                                                                       \
		kl_ranges_push(&kernels, label_of(name));                                          \
	}                                                                                          \
	KL_EXPORT void kokkosp_end_##kind(uint64_t id KL_UNUSED)                                   \
	{                                                                                          \
		kl_ranges_pop(&kernels);                                                           \
	}

DEFINE_KERNEL(parallel_for)
DEFINE_KERNEL(parallel_reduce)
DEFINE_KERNEL(parallel_scan)

KL_EXPORT void kokkosp_begin_deep_copy(struct space to_space KL_UNUSED, const char *to,
				       const void *destination KL_UNUSED,
				       struct space from_space KL_UNUSED, const char *from,
				       const void *source KL_UNUSED, uint64_t size_bytes KL_UNUSED)
{
	KL_SCOPED(kl_buffer) struct kl_buffer name = { 0 };
	kl_buffer_printf(&name, "Kokkos::deep_copy %s from %s", label_of(to).text,
			 label_of(from).text);
	kl_ranges_push(&kernels, label_of(kl_buffer_text(&name)));
}

KL_EXPORT void kokkosp_end_deep_copy(void)
{
	kl_ranges_pop(&kernels);
}

KL_EXPORT void kokkosp_profile_event(const char *name)
{
	kl_mark(name);
}

KL_EXPORT void kokkosp_create_profile_section(const char *name, uint32_t *ret_id)
{
	pthread_mutex_lock(&mutex);
	size_t id = 0;
	while (id < sections.count && sections.items[id].name)
		id++;
	if (id < sections.count || kl_vec_push(&sections, (struct section){ 0 }))
		sections.items[id].name = strdup(label_of(name).text);
	*ret_id = (uint32_t)id;
	pthread_mutex_unlock(&mutex);
}

enum change {
	START,
	STOP,
	DESTROY,
};

static void change_section(uint32_t id, enum change change)
{
	pthread_mutex_lock(&mutex);
	struct section *section =
		id < sections.count ? &sections.items[id] : &(struct section){ 0 };
	if (section->range)
		kl_ranges_end(&started, section->range);
	section->range = change == START && section->name
				 ? kl_ranges_start(&started, 0, label_of(section->name))
				 : 0;
	if (change == DESTROY)
		free(kl_take(section->name));
	pthread_mutex_unlock(&mutex);
}

KL_EXPORT void kokkosp_start_profile_section(uint32_t id)
{
	change_section(id, START);
}

KL_EXPORT void kokkosp_stop_profile_section(uint32_t id)
{
	change_section(id, STOP);
}

KL_EXPORT void kokkosp_destroy_profile_section(uint32_t id)
{
	change_section(id, DESTROY);
}
