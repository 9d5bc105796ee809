// Chrome's Trace Event Format: one JSON object, with an event on each line.
#include "base/text.h"
#include "export/format.h"

// Microseconds, in decimal. A double would lose nanoseconds after 104 days of uptime.
static void add_time(struct kl_buffer *out, int64_t time_ns)
{
	int64_t fraction = llabs(time_ns % 1000);
	if (time_ns < 0)
		kl_buffer_add_byte(out, '-');
	kl_buffer_add_integer(out, llabs(time_ns / 1000));
	const char digits[] = { '.', (char)('0' + fraction / 100), (char)('0' + fraction / 10 % 10),
				(char)('0' + fraction % 10) };
	kl_buffer_add(out, digits, sizeof(digits));
}

static void add_text(struct kl_stream *stream, uint32_t text)
{
	struct kl_value value = kl_trace_text(stream->trace, text);
	kl_text_add_json(&stream->bytes, value.bytes, value.length);
}

static void open_event(struct kl_stream *stream, char phase, const struct kl_track *track,
		       int64_t time_ns)
{
	struct kl_buffer *out = &stream->bytes;
	if (stream->has_events)
		kl_buffer_add_byte(out, ',');
	stream->has_events = true;
	kl_buffer_add_text(out, "\n{\"ph\":\"");
	kl_buffer_add_byte(out, phase);
	kl_buffer_add_text(out, "\",\"pid\":");
	kl_buffer_add_integer(out, track->pid);
	kl_buffer_add_text(out, ",\"tid\":");
	kl_buffer_add_integer(out, track->tid);
	kl_buffer_add_text(out, ",\"ts\":");
	add_time(out, time_ns);
}

static void start(struct kl_stream *stream)
{
	kl_buffer_add_text(&stream->bytes, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
}

static void add_track(struct kl_stream *stream, const struct kl_track *track, const char *name)
{
	if (track->kind == KL_TRACK_COUNTER || !*name)
		return;
	struct kl_buffer *out = &stream->bytes;
	open_event(stream, 'M', track, 0);
	kl_buffer_printf(out, ",\"name\":\"%s_name\",\"args\":{\"name\":",
			 track->kind == KL_TRACK_PROCESS ? "process" : "thread");
	kl_text_add_json(out, name, strlen(name));
	kl_buffer_add_text(out, "}}");
}

static void add_details(struct kl_buffer *out, const struct kl_slice *slice)
{
	for (size_t i = 0; i < slice->detail_count; i++) {
		const struct kl_detail *detail = &slice->details[i];
		kl_buffer_add_text(out, i ? ",\"" : ",\"args\":{\"");
		kl_buffer_add_text(out, kl_detail_names[detail->key]);
		kl_buffer_add_text(out, "\":");
		if (detail->value.type == KL_TYPE_INTEGER)
			kl_buffer_add_integer(out, detail->value.integer);
		else
			kl_text_add_json(out, detail->value.bytes, detail->value.length);
	}
	if (slice->detail_count)
		kl_buffer_add_byte(out, '}');
}

static void add_flows(struct kl_stream *stream, const struct kl_track *track,
		      const struct kl_slice *slice)
{
	struct kl_buffer *out = &stream->bytes;
	for (size_t i = 0; i < slice->flow_count; i++) {
		open_event(stream, slice->ends_flows ? 'f' : 's', track, slice->start_ns);
		kl_buffer_add_text(out, ",\"name\":\"launch\",\"cat\":\"launch\",\"id\":");
		kl_buffer_add_integer(out, slice->flows[i]);
		kl_buffer_add_text(out, slice->ends_flows ? ",\"bp\":\"e\"}" : "}");
	}
}

static void begin(struct kl_stream *stream, const struct kl_track *track,
		  const struct kl_slice *slice)
{
	struct kl_buffer *out = &stream->bytes;
	open_event(stream, slice->is_instant ? 'i' : 'X', track, slice->start_ns);
	if (slice->is_instant) {
		kl_buffer_add_text(out, ",\"s\":\"t\"");
	} else {
		kl_buffer_add_text(out, ",\"dur\":");
		add_time(out, kl_span_ns(slice->start_ns, slice->end_ns));
	}
	kl_buffer_add_text(out, ",\"name\":");
	add_text(stream, slice->name);
	kl_buffer_add_text(out, ",\"cat\":");
	add_text(stream, slice->category);
	add_details(out, slice);
	kl_buffer_add_byte(out, '}');
	add_flows(stream, track, slice);
}

static void sample(struct kl_stream *stream, const struct kl_track *track, uint32_t name,
		   int64_t time_ns, double value)
{
	struct kl_buffer *out = &stream->bytes;
	open_event(stream, 'C', track, time_ns);
	kl_buffer_add_text(out, ",\"name\":");
	add_text(stream, name);
	kl_buffer_add_text(out, ",\"args\":{\"value\":");
	kl_text_add_real(out, value);
	kl_buffer_add_text(out, "}}");
}

const struct kl_format kl_format_chrome = {
	.name = "chrome",
	.suffixes = { ".json" },
	.start = start,
	.track = add_track,
	.begin = begin,
	.sample = sample,
	.trailer = "\n]}\n",
};
