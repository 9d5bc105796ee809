#include "record/markers/roctx.h"

#include <string.h>
#include <unistd.h>

#include "base/thread.h"
#include "record/annotations.h"
#include "record/markers/ranges.h"
#include "record/vendors.h"

// As libroctx64 gives them to its tracer.
enum {
	DOMAIN = 6,
	DECLINED = -1,
};
enum operation {
	MARK,
	PUSH,
	POP,
	START,
	STOP
};
struct event {
	const char *message;
	uint64_t id;
};

static struct kl_started_ranges started;

static struct kl_label label_of(const char *message)
{
	return (struct kl_label){ message ? message : "", message ? strlen(message) : 0 };
}

static void mark(const char *message)
{
	struct kl_label label = label_of(message);
	kl_mark_text(label.text, label.length);
}

static int push(const char *message)
{
	return kl_ranges_push(&started, label_of(message));
}

static int pop(void)
{
	return kl_ranges_pop(&started);
}

static uint64_t start(const char *message, uint64_t id)
{
	return kl_ranges_start(&started, id, label_of(message));
}

static void stop(uint64_t id)
{
	kl_ranges_end(&started, id);
}

static void name_thread(const char *name)
{
	struct kl_label label = label_of(name);
	kl_name_thread(kl_thread_id(), label.text, label.length);
}

const struct kl_roctx kl_roctx = { mark, push, pop, start, stop, name_thread };

static int on_event(uint32_t domain, uint32_t operation, const struct event *event)
{
	if (domain != DOMAIN || !event)
		return DECLINED;
	if (operation == MARK)
		mark(event->message);
	else if (operation == PUSH)
		push(event->message);
	else if (operation == POP)
		pop();
	else if (operation == START)
		start(event->message, event->id);
	else if (operation == STOP)
		stop(event->id);
	return 0;
}

void kl_roctx_attach(void *library)
{
	void (*hook)(void *) =
		(void (*)(void *))kl_vendors_symbol(library, "roctxRegisterTracerCallback");
	if (hook)
		hook(on_event);
}
