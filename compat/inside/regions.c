#include "inside/regions.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>

#include "base/buffer.h"
#include "record/annotations.h"
#include "record/names.h"

struct region {
	uint32_t name;
	struct kl_range range;
};

static _Thread_local KL_VEC(struct region) regions;
static pthread_key_t exit_key;

static void end_thread(void *unused KL_UNUSED)
{
	kl_vec_deinit(&regions);
}

__attribute__((constructor)) static void create_key(void)
{
	pthread_key_create(&exit_key, end_thread);
}

static void add_value(struct kl_buffer *out, uintptr_t type, const void *value)
{
#define CASE(name, c_type, format)                                                                 \
	case ROCPROFSYS_VALUE_##name:                                                              \
		kl_buffer_printf(out, format, *(const c_type *)value);                             \
		break;
	switch (value ? type : ROCPROFSYS_VALUE_VOID_P) {
		CASE(SIZE_T, size_t, "%zu")
		CASE(INT64, int64_t, "%" PRId64)
		CASE(UINT64, uint64_t, "%" PRIu64)
		CASE(INT32, int32_t, "%" PRId32)
		CASE(UINT32, uint32_t, "%" PRIu32)
		CASE(INT16, int16_t, "%" PRId16)
		CASE(UINT16, uint16_t, "%" PRIu16)
		CASE(FLOAT64, double, "%.17g")
		CASE(FLOAT32, float, "%.9g")
	case ROCPROFSYS_VALUE_CSTR:
		kl_buffer_add_text(out, value);
		break;
	default:
		kl_buffer_printf(out, "0x%" PRIxPTR, (uintptr_t)value);
	}
}

static void describe(struct kl_buffer *out, const rocprofsys_annotation_t *annotations,
		     size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!annotations[i].name || annotations[i].type == ROCPROFSYS_VALUE_NONE)
			continue;
		kl_buffer_printf(out, "%s%s=", out->count ? ", " : "", annotations[i].name);
		add_value(out, annotations[i].type, annotations[i].value);
	}
}

int kl_user_push(const char *name, rocprofsys_annotation_t *annotations, size_t count)
{
	int saved_errno = errno;
	KL_SCOPED(kl_buffer) struct kl_buffer text = { 0 };
	describe(&text, annotations, count);
	if (!regions.items)
		pthread_setspecific(exit_key, &regions);
	bool has_room = kl_vec_push(
		&regions, (struct region){ kl_name_of(KL_NAME_REGION, name, strlen(name)) });
	errno = saved_errno;
	if (!has_room) {
		kl_session_drop(KL_SOURCE_REGIONS);
		return -1;
	}
	struct region *region = &kl_vec_last(&regions);
	region->range = kl_range_begin(region->name, 0);
	if (text.count)
		kl_range_describe(&region->range, text.items, text.count);
	return 0;
}

int kl_user_pop(const char *name, rocprofsys_annotation_t *annotations, size_t count)
{
	int result = count ? kl_user_mark(name, annotations, count) : 0;
	uint32_t id = kl_name_of(KL_NAME_REGION, name, strlen(name));
	for (size_t i = regions.count; i--;)
		if (regions.items[i].name == id) {
			kl_range_end(&regions.items[i].range);
			kl_vec_remove(&regions, i);
			return result;
		}
	kl_session_note(KL_SOURCE_REGIONS, KL_STATUS_NOTE, name,
			" was popped on a thread where it was not open");
	return result;
}

int kl_user_mark(const char *name, rocprofsys_annotation_t *annotations, size_t count)
{
	int saved_errno = errno;
	KL_SCOPED(kl_buffer) struct kl_buffer text = { 0 };
	kl_buffer_add_text(&text, name);
	describe(&text, annotations, count);
	errno = saved_errno;
	kl_mark_text(kl_buffer_text(&text), text.count);
	return text.failed;
}
