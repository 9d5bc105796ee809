#include "record/python/extension.h"

#include "base/cleanup.h"
#include "base/map.h"
#include "record/python/tracer.h"

enum {
	// Two events of one native function may be this far apart on the stack.
	STACK_SLACK_BYTES = 128,
	// A recursive function that is inlined into itself begins calls at one address. GCC goes 8
	// deep at most.
	MAX_INLINED_CALLS = 9,
};

struct kl_extension_call {
	struct kl_extension_call *outer;
	uintptr_t stack;
	uint32_t name;
	uint32_t entered;
	size_t interpreted_count; // Open calls of the interpreter's, between this and the next.
};

// The names of the functions that have been found to leave out an end.
static struct kl_map unbalanced;

static void end_latest(struct kl_python_thread *self)
{
	KL_SCOPED(free) struct kl_extension_call *call = self->extension_calls;
	self->extension_calls = call->outer;
	if (call->entered)
		kl_tracer_exit(call->entered);
}

static void end_unreported(struct kl_python_thread *self)
{
	kl_map_set(&unbalanced, self->extension_calls->name, true);
	kl_session_note(KL_SOURCE_PYTHON, KL_STATUS_NOTE, "",
			"an extension module, as of Cython, did not report the end of a call, "
			"which therefore lasts until a later event");
	end_latest(self);
}

// Whether no call of the interpreter's is open within this one, and so proves that it still runs.
static bool may_have_ended(const struct kl_extension_call *call)
{
	return call && !call->interpreted_count;
}

static void end_deeper_than(struct kl_python_thread *self, uintptr_t stack)
{
	while (may_have_ended(self->extension_calls) && self->extension_calls->stack < stack)
		end_unreported(self);
}

// Whether the function has begun at this very address more often than inlining explains.
static bool is_piling_up(const struct kl_extension_call *call, uint32_t name, uintptr_t stack)
{
	size_t count = 0;
	for (; may_have_ended(call) && call->stack <= stack + STACK_SLACK_BYTES; call = call->outer)
		count += call->name == name && call->stack == stack;
	return count > MAX_INLINED_CALLS;
}

// The latest call of the function that has no call of the interpreter's open within it; or NULL.
static const struct kl_extension_call *find(const struct kl_extension_call *call, uint32_t name)
{
	while (may_have_ended(call) && call->name != name)
		call = call->outer;
	return may_have_ended(call) ? call : NULL;
}

void kl_extension_enter(union kl_code_facts facts, uintptr_t stack)
{
	struct kl_python_thread *self = kl_tracer_thread();
	end_deeper_than(self, stack - STACK_SLACK_BYTES);
	// A function that leaves out ends is taken to be called again, and not to call itself.
	if (kl_map_get(&unbalanced, facts.name) ||
	    is_piling_up(self->extension_calls, facts.name, stack))
		while (find(self->extension_calls, facts.name))
			end_unreported(self);
	struct kl_extension_call *call = malloc(sizeof(*call));
	if (!call) {
		kl_session_drop(KL_SOURCE_PYTHON);
		return;
	}
	*call = (struct kl_extension_call){ .stack = stack, .name = facts.name };
	call->entered = kl_tracer_enter(NULL, facts);
	call->outer = self->extension_calls;
	self->extension_calls = call;
	self->fast_tag = 0;
}

void kl_extension_exit(union kl_code_facts facts)
{
	struct kl_python_thread *self = kl_tracer_thread();
	const struct kl_extension_call *call = find(self->extension_calls, facts.name);
	if (!call)
		return;
	while (self->extension_calls != call)
		end_unreported(self);
	end_latest(self);
}

void kl_extension_before_enter(uintptr_t stack)
{
	struct kl_python_thread *self = kl_tracer_thread();
	end_deeper_than(self, stack);
	if (self->extension_calls)
		self->extension_calls->interpreted_count++;
}

void kl_extension_end_returned(void)
{
	end_deeper_than(kl_tracer_thread(), UINTPTR_MAX);
}

void kl_extension_before_exit(void)
{
	kl_extension_end_returned();
	if (kl_python_thread.extension_calls)
		kl_python_thread.extension_calls->interpreted_count--;
}

void kl_extension_calls_destroy(struct kl_extension_call *calls)
{
	while (calls) {
		KL_SCOPED(free) struct kl_extension_call *call = calls;
		calls = call->outer;
	}
}
