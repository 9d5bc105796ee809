// NVTX 3. Each library that uses it loads this one at its first call, and has its slots filled. The
// label of an event in a domain is "domain:message".
#include <pthread.h>
#include <unistd.h>
#include <wchar.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/thread.h"
#include "record/annotations.h"
#include "record/markers/nvtx_payloads.h"
#include "record/markers/ranges.h"
#include "record/merging.h"
#include "record/session.h"

KL_EXPORT int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id));
KL_EXPORT int InitializeInjectionNvtxExtension(const struct kl_nvtx_extension *extension);

// A domain, or a registered string with its domain in front. Both last as long as the process.
struct text {
	struct text *next; // Of a domain.
	uint32_t name;	   // Of a string, as a region.
	size_t length;
	char bytes[];
};

typedef struct kl_nvtx_attributes attributes;

static struct text *_Atomic domains;
static struct kl_started_ranges started;

static void add_code_point(struct kl_buffer *out, uint32_t code)
{
	if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
		code = 0xfffd;
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	kl_buffer_add_byte(out, (int)((more ? 0xff80U >> more : 0) | code >> 6 * more));
	while (more--)
		kl_buffer_add_byte(out, (int)(0x80 | (code >> 6 * more & 0x3f)));
}

// The text of a packed payload need not be aligned.
static uint32_t read_unit(struct kl_nvtx_message message, size_t index)
{
	uint32_t unit = 0;
	if (index < message.max_units)
		memcpy(&unit, (const char *)message.text + index * message.unit_bytes,
		       message.unit_bytes);
	return unit;
}

static void add_wide(struct kl_buffer *out, struct kl_nvtx_message message)
{
	uint32_t code;
	for (size_t i = 0; (code = read_unit(message, i)); i++) {
		// A surrogate pair of UTF-16.
		if (code >> 10 == 0x36 && read_unit(message, i + 1) >> 10 == 0x37)
			code = 0x10000 + ((code & 0x3ff) << 10) + (read_unit(message, ++i) & 0x3ff);
		add_code_point(out, code);
	}
}

static struct kl_nvtx_message message_of(const struct text *domain, const attributes *event)
{
	struct kl_nvtx_message message = { .max_units = SIZE_MAX };
	if (!event || event->size < sizeof(*event))
		return message;
	int type = event->message_type;
	if (type >= KL_NVTX_ASCII && type <= KL_NVTX_REGISTERED)
		message.text = event->message;
	message.unit_bytes = type == KL_NVTX_WIDE ? sizeof(wchar_t) : type == KL_NVTX_ASCII;
	if (event->payload_type != KL_NVTX_HAS_PAYLOADS || event->payload_count <= 0)
		return message;
	return kl_nvtx_find_message(domain, event->payloads, (size_t)event->payload_count, message);
}

// The label may lie in `memory`.
static struct kl_label label_of(const struct text *domain, const attributes *event,
				struct kl_buffer *memory)
{
	struct kl_nvtx_message message = message_of(domain, event);
	if (message.text && !message.unit_bytes) {
		const struct text *string = message.text;
		return (struct kl_label){ string->bytes, string->length, string->name };
	}
	bool is_narrow = message.text && message.unit_bytes == 1;
	size_t length = is_narrow ? strnlen(message.text, message.max_units) : 0;
	if (is_narrow && !domain)
		return (struct kl_label){ message.text, length };
	if (domain) {
		kl_buffer_add(memory, domain->bytes, domain->length);
		kl_buffer_add_byte(memory, ':');
	}
	if (is_narrow)
		kl_buffer_add(memory, message.text, length);
	else if (message.text)
		add_wide(memory, message);
	return (struct kl_label){ memory->count ? memory->items : "", memory->count };
}

#define LABEL(domain, event)                                                                       \
	KL_SCOPED(kl_buffer) struct kl_buffer memory = { 0 };                                      \
	struct kl_label label = label_of(domain, event, &memory)
#define EVENT(type, text)                                                                          \
	(&(attributes){                                                                            \
		.size = sizeof(attributes), .message_type = KL_NVTX_##type, .message = text })

static void mark_in(const struct text *domain, const attributes *event)
{
	LABEL(domain, event);
	kl_mark_text(label.text, label.length);
}

static uint64_t start_in(const struct text *domain, const attributes *event)
{
	LABEL(domain, event);
	return kl_ranges_start(&started, 0, label);
}

static void end(uint64_t id)
{
	kl_ranges_end(&started, id);
}

static void end_in(const struct text *domain KL_UNUSED, uint64_t id)
{
	end(id);
}

static int push_in(const struct text *domain, const attributes *event)
{
	LABEL(domain, event);
	return kl_ranges_push(domain, label);
}

static int pop_in(const struct text *domain)
{
	return kl_ranges_pop(domain);
}

static int pop(void)
{
	return pop_in(NULL);
}

// The three forms of a function in the default domain.
#define FORMS(result, name, action)                                                                \
	static result name##_ex(const attributes *event)                                           \
	{                                                                                          \
		action name##_in(NULL, event);                                                     \
	}                                                                                          \
	static result name##_a(const char *message)                                                \
	{                                                                                          \
		action name##_in(NULL, EVENT(ASCII, message));                                     \
	}                                                                                          \
	static result name##_w(const wchar_t *message)                                             \
	{                                                                                          \
		action name##_in(NULL, EVENT(WIDE, message));                                      \
	}

FORMS(void, mark, )
FORMS(uint64_t, start, return )
FORMS(int, push, return )

// The payload extension's forms share their stacks and ids with those above: NCCL pushes a range in
// one form, and pops it in the other.
#define PAYLOAD_FORM(result, name, action)                                                         \
	static result name##_payload(const struct text *domain,                                    \
				     const struct kl_nvtx_payload *payloads, size_t count)         \
	{                                                                                          \
		action name##_in(domain, &(attributes){ .size = sizeof(attributes),                \
							.payload_type = KL_NVTX_HAS_PAYLOADS,      \
							.payload_count = (int32_t)count,           \
							.payloads = payloads });                   \
	}

PAYLOAD_FORM(void, mark, )
PAYLOAD_FORM(uint64_t, start, return )
PAYLOAD_FORM(int, push, return )

static int pop_payload(const struct text *domain, const void *payloads KL_UNUSED,
		       size_t count KL_UNUSED)
{
	return pop_in(domain);
}

static void end_payload(const struct text *domain, uint64_t id, const void *payloads KL_UNUSED,
			size_t count KL_UNUSED)
{
	end_in(domain, id);
}

static void submit(void)
{
	if (kl_session_is_recording())
		kl_session_note(KL_SOURCE_REGIONS, KL_STATUS_INCOMPLETE, "",
				"NVTX events that were submitted afterwards, with times of their "
				"own, are missing");
}

static void name_thread(uint32_t tid, const attributes *event)
{
	LABEL(NULL, event);
	// Older documentation says to pass pthread_self().
	kl_name_thread(tid == (uint32_t)pthread_self() ? kl_thread_id() : (int32_t)tid, label.text,
		       label.length);
}

static void name_thread_a(uint32_t tid, const char *name)
{
	name_thread(tid, EVENT(ASCII, name));
}

static void name_thread_w(uint32_t tid, const wchar_t *name)
{
	name_thread(tid, EVENT(WIDE, name));
}

static struct text *create_text(const struct text *domain, const attributes *event)
{
	LABEL(domain, event);
	struct text *text = calloc(1, sizeof(*text) + label.length);
	if (text)
		memcpy(text->bytes, label.text, text->length = label.length);
	return text;
}

static struct text *register_string(const struct text *domain, const attributes *event)
{
	struct text *string = create_text(domain, event);
	if (!string)
		return NULL;
	bool is_merged;
	uint32_t name =
		kl_name_of_or_merge(KL_NAME_REGION, string->bytes, string->length, &is_merged);
	string->name = is_merged ? 0 : name;
	return string;
}

static struct text *register_a(const struct text *domain, const char *string)
{
	return register_string(domain, EVENT(ASCII, string));
}

static struct text *register_w(const struct text *domain, const wchar_t *string)
{
	return register_string(domain, EVENT(WIDE, string));
}

static enum kl_nvtx_mode read_mode(void)
{
	return kl_control ? kl_control->settings.nvtx_mode : KL_NVTX_AUTO;
}

// Once XLA has a handle for this domain, it gives the names of its operations to NVTX alone. Its
// own profiler then lacks them, and so does the profile by which it tunes its schedules.
static bool is_left_to_xla(const struct text *domain)
{
	static const char name[] = "TSL";
	if (read_mode() != KL_NVTX_AUTO || domain->length != strlen(name) ||
	    memcmp(domain->bytes, name, domain->length) != 0)
		return false;
	kl_session_note(KL_SOURCE_REGIONS, KL_STATUS_NOTE, "",
			"the names of XLA's operations are left to jax.profiler; --nvtx all "
			"records them as regions instead");
	return true;
}

// All who ask for one name get one domain, and so share its stacks.
static struct text *create_domain(const attributes *event)
{
	KL_SCOPED(free) struct text *domain = create_text(NULL, event);
	if (!domain || !domain->length || is_left_to_xla(domain))
		return NULL;
	domain->next = domains;
	do {
		for (struct text *known = domain->next; known; known = known->next)
			if (known->length == domain->length &&
			    !memcmp(known->bytes, domain->bytes, domain->length))
				return known;
	} while (!atomic_compare_exchange_weak(&domains, &domain->next, domain));
	return kl_take(domain);
}

static struct text *create_domain_a(const char *name)
{
	return create_domain(EVENT(ASCII, name));
}

static struct text *create_domain_w(const wchar_t *name)
{
	return create_domain(EVENT(WIDE, name));
}

static void fill(const struct kl_nvtx_callbacks *callbacks, int module, unsigned index,
		 void *function)
{
	void ***slots = NULL;
	unsigned count = 0;
	if (callbacks->get_slots(module, &slots, &count) && index < count && slots[index])
		*slots[index] = function;
}

int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id))
{
	const struct kl_nvtx_callbacks *callbacks = get_table(KL_NVTX_CALLBACKS_TABLE);
	if (read_mode() == KL_NVTX_NONE || !callbacks || callbacks->size < sizeof(*callbacks))
		return 0;
#define FILL(module, name, index, function) fill(callbacks, KL_NVTX_##module, index, function);
	KL_NVTX_EACH_SLOT(FILL)
	return 1;
}

// Each extension that a library uses calls this. NVTX turns the slots that stay empty into no-ops.
int InitializeInjectionNvtxExtension(const struct kl_nvtx_extension *extension)
{
	if (read_mode() == KL_NVTX_NONE)
		return 0;
	if (extension->size < sizeof(*extension) || extension->module != KL_NVTX_PAYLOAD_MODULE ||
	    extension->compatibility >> 8 != KL_NVTX_PAYLOAD_MAJOR || !extension->segment_count)
		return 1;
#define FILL_PAYLOAD(name, index, function)                                                        \
	if (index < extension->segments->count)                                                    \
		extension->segments->slots[index] = function;
	KL_NVTX_EACH_PAYLOAD_SLOT(FILL_PAYLOAD)
	return 1;
}
