#include "collect/collector.h"

#include <sys/utsname.h>

#include "base/text.h"
#include "collect/process.h"

enum {
	// Helpers, such as multiprocessing's resource tracker, end just after their parent.
	GRACE_MS = 250,
	// The count of processes is untrusted too, and must not make a pass endless.
	MAX_NEW_PROCESSES = 1 << 20,
};

struct kl_collector {
	struct kl_spool *spool;
	struct kl_trace trace;
	KL_VEC(struct kl_follower *) processes;
	uint32_t process_count;
};

static bool sample_clocks(struct kl_collector *collector, bool is_last)
{
	struct kl_clock_pair sample = kl_clock_sample(collector->spool->use_counter);
	return kl_timebase_add(&collector->trace.timebase, sample, is_last);
}

struct kl_error *kl_collector_open(struct kl_spool *spool, const char *output,
				   struct kl_collector **ret)
{
	KL_SCOPED(kl_collector_close)
	struct kl_collector *collector = calloc(1, sizeof(*collector));
	if (!collector)
		return kl_error_nomem();
	struct kl_trace *trace = &collector->trace;
	collector->spool = spool;
	trace->wants_python = spool->control->settings.python_mode != KL_PYTHON_OFF;
	KL_TRY(kl_writer_open(output, &trace->writer));
	if (!kl_totals_init(&trace->totals, trace->writer) || !sample_clocks(collector, false))
		return kl_error_nomem();
	*ret = kl_take(collector);
	return NULL;
}

static void find_processes(struct kl_collector *collector)
{
	uint32_t count = collector->spool->control->process_count;
	while (collector->process_count < count && collector->processes.count < MAX_NEW_PROCESSES) {
		struct kl_follower *process = kl_follower_create(
			&collector->trace, collector->spool, ++collector->process_count);
		if (!kl_trace_check(&collector->trace,
				    process && kl_vec_push(&collector->processes, process)))
			kl_follower_destroy(process);
	}
}

// Returns whether any process is still running.
static bool pass(struct kl_collector *collector, bool is_last)
{
	find_processes(collector);
	kl_vec_each (process, &collector->processes)
		kl_follower_check(*process, is_last);
	kl_trace_check(&collector->trace, sample_clocks(collector, is_last));

	bool is_running = false;
	size_t kept = 0;
	kl_vec_each (process, &collector->processes) {
		is_running |= kl_follower_is_running(*process);
		if (kl_follower_read(*process, is_last))
			kl_follower_destroy(*process);
		else
			collector->processes.items[kept++] = *process;
	}
	collector->processes.count = kept;
	return is_running;
}

void kl_collector_follow(struct kl_collector *collector)
{
	pass(collector, false);
}

static void remark_on_clock(struct kl_collector *collector)
{
	struct kl_trace *trace = &collector->trace;
	KL_SCOPED(kl_buffer) struct kl_buffer text = { 0 };
	if (collector->spool->use_counter) {
		kl_buffer_add_text(&text, "the processor's counter, within ");
		kl_text_add_duration(&text, trace->timebase.error_ns);
		kl_buffer_add_text(&text, " of ");
	}
	kl_buffer_add_text(&text, "CLOCK_MONOTONIC");
	kl_vec_each (device, &trace->devices) {
		kl_buffer_printf(&text, "; GPU %td within ", device - trace->devices.items);
		kl_text_add_duration(&text, device->clock_error_ns);
	}
	trace->health.events[KL_SOURCE_CLOCK] = (int64_t)trace->timebase.samples.count;
	kl_health_remark(&trace->health, KL_SOURCE_CLOCK, KL_STATUS_OK, "%s",
			 kl_buffer_text(&text));
}

static void remark_on_folding(struct kl_trace *trace)
{
	int64_t folded[KL_SOURCE_COUNT] = { 0 };
	kl_vec_each (path, &trace->totals.paths.all)
		folded[kl_symbol_source(&trace->totals.symbols.items[path->symbol])] +=
			path->folded_calls;
	for (enum kl_source source = 0; source < KL_SOURCE_COUNT && trace->fold_ticks; source++) {
		if (!folded[source])
			continue;
		KL_SCOPED(kl_buffer) struct kl_buffer text = { 0 };
		kl_text_add_count(&text, folded[source]);
		kl_buffer_add_text(&text, " calls under ");
		kl_text_add_duration(&text,
				     kl_timebase_duration(&trace->timebase, trace->fold_ticks));
		kl_health_remark(
			&trace->health, source, KL_STATUS_NOTE,
			"%s are in the totals but not on the timeline; --all-calls keeps them",
			kl_buffer_text(&text));
	}
}

static void write_metadata(struct kl_trace *trace, char *const *command, const char *outcome)
{
	KL_SCOPED(kl_buffer) struct kl_buffer text = { 0 };
	for (; *command; command++) {
		kl_text_add_shell(&text, *command);
		kl_buffer_add_text(&text, command[1] ? " " : "");
	}
	kl_trace_check(trace, !text.failed);
	struct kl_writer *writer = trace->writer;
	kl_writer_metadata(writer, "command", kl_buffer_text(&text));
	if (outcome)
		kl_writer_metadata(writer, "outcome", outcome);
	struct utsname system;
	if (!uname(&system))
		kl_writer_metadata(writer, "host", system.nodename);
	kl_writer_metadata_integer(writer, "start_ns", trace->timebase.samples.items[0].ns);
	kl_writer_metadata_integer(writer, "end_ns", kl_vec_last(&trace->timebase.samples).ns);
	kl_writer_metadata_integer(writer, "realtime_offset_ns",
				   kl_clock_ns(CLOCK_REALTIME) - kl_now_ns());
}

struct kl_error *kl_collector_finish(struct kl_collector *collector, char *const *command,
				     const char *outcome)
{
	struct kl_trace *trace = &collector->trace;
	struct kl_control *control = collector->spool->control;
	int64_t deadline_ns = kl_now_ns() + GRACE_MS * KL_NS_PER_MS;
	while (pass(collector, false) && kl_now_ns() < deadline_ns && !control->is_closed)
		nanosleep(&(struct timespec){ .tv_nsec = KL_NS_PER_MS }, NULL);
	control->is_closed = true;
	pass(collector, true);

	kl_totals_write(&trace->totals);
	kl_vec_each (symbol, &trace->totals.symbols)
		trace->health.events[kl_symbol_source(symbol)] += symbol->calls;
	kl_ops_write_devices(trace);
	remark_on_clock(collector);
	remark_on_folding(trace);
	kl_health_write(&trace->health, control, trace->writer);
	write_metadata(trace, command, outcome);
	return kl_writer_finish(trace->writer);
}

void kl_collector_close(struct kl_collector *collector)
{
	if (!collector)
		return;
	struct kl_trace *trace = &collector->trace;
	kl_vec_each (process, &collector->processes)
		kl_follower_destroy(*process);
	kl_vec_deinit(&collector->processes);
	kl_vec_each (device, &trace->devices) {
		free(device->name);
		free(device->platform);
	}
	kl_vec_deinit(&trace->devices);
	kl_vec_deinit(&trace->timebase.samples);
	kl_totals_deinit(&trace->totals);
	kl_health_deinit(&trace->health);
	kl_writer_close(trace->writer);
	free(collector);
}
