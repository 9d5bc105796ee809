#include "record/gpu.h"

#include "record/calls.h"
#include "record/names.h"

bool kl_gpu_call_begin(struct kl_gpu_function *function)
{
	if (!kl_session_is_recording())
		return false;
	const struct kl_gpu_runtime *runtime = function->runtime;
	uint32_t name = atomic_load_explicit(&function->name, memory_order_acquire);
	if (kl_unlikely(!name)) {
		struct kl_name_text text = { function->text, runtime->domain,
					     strlen(function->text), strlen(runtime->domain) };
		function->name = name = kl_name_intern(KL_NAME_RUNTIME, &text);
	}
	if (kl_unlikely(!name))
		kl_session_drop(runtime->source);
	struct kl_thread *thread = name ? kl_thread_claim(runtime->source) : NULL;
	if (!thread)
		return false;
	kl_call_enter(thread, name, runtime->source);
	kl_thread_release(thread);
	return true;
}

void kl_gpu_call_end(const struct kl_gpu_function *function)
{
	struct kl_thread *thread = kl_thread_claim(KL_SOURCE_NONE);
	if (!thread)
		return;
	kl_call_exit(thread, function->name, function->runtime->source);
	kl_thread_release(thread);
}

static bool write_launch(struct kl_thread *thread, const struct kl_node *node, uint64_t ticks,
			 struct kl_launch_record *launch)
{
	if (!kl_name_publish(launch->device) ||
	    (launch->kind == KL_OP_KIND_KERNEL && !kl_name_publish(launch->kernel.name)) ||
	    !kl_thread_reserve(thread, kl_record_words(sizeof(*launch))))
		return false;
	launch->start_ticks = node->start_ticks;
	launch->task = kl_session_hooks.current_task ? kl_session_hooks.current_task() : 0;
	launch->correlation = ++kl_process->launch_count;
	return kl_thread_write(thread, KL_RECORD_LAUNCH, node->index, ticks, launch,
			       sizeof(*launch));
}

uint64_t kl_gpu_call_launched(const struct kl_gpu_function *function,
			      struct kl_launch_record *launch)
{
	struct kl_thread *thread = kl_thread_claim(KL_SOURCE_NONE);
	if (!thread)
		return 0;
	uint64_t ticks = kl_thread_ticks(thread);
	bool was_dropped = thread->tree.current == &thread->tree.limbo;
	const struct kl_node *node = kl_call_unwind(thread, function->name, ticks);
	bool is_written = node && write_launch(thread, node, ticks, launch);
	if (is_written)
		kl_tree_leave(&thread->tree, node, ticks);
	else if (node)
		kl_call_exit_slowly(thread, function->name, function->runtime->source, ticks);
	if (!is_written && (node || was_dropped))
		kl_session_drop(KL_SOURCE_GPU);
	kl_thread_release(thread);
	return is_written ? launch->correlation : 0;
}

void kl_gpu_op(const struct kl_op_record *op)
{
	// The collector counts a launch without an op as dropped, so a failure needs no count here.
	struct kl_thread *thread = kl_self;
	if (!kl_thread_try_claim(thread))
		thread = kl_thread_claim_slowly(KL_SOURCE_NONE, true);
	if (thread) {
		kl_thread_write(thread, KL_RECORD_OP, 0, kl_thread_ticks(thread), op, sizeof(*op));
		kl_thread_release(thread);
	}
	kl_process->op_count++;
}

uint32_t kl_gpu_device(const char *name, const char *platform, uint32_t index)
{
	struct kl_name_text text = { name, platform, strlen(name), strlen(platform), index };
	return kl_name_intern(KL_NAME_DEVICE, &text);
}
