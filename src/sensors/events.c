#include "sensors/events.h"

#include <errno.h>
#include <linux/perf_event.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "spool/perf.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define LOADS(cache, result)                                                                       \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_READ << 8 |       \
				    PERF_COUNT_HW_CACHE_RESULT_##result << 16

// The names are those of perf(1).
static const struct known_event {
	const char *name;
	uint32_t type;
	uint64_t config;
	bool is_kernels; // It happens only in the kernel.
} known_events[] = {
	{ "cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", HARDWARE(INSTRUCTIONS) },
	{ "cache-references", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", HARDWARE(CACHE_MISSES) },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", HARDWARE(BRANCH_MISSES) },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "L1-dcache-loads", LOADS(L1D, ACCESS) },
	{ "L1-dcache-load-misses", LOADS(L1D, MISS) },
	{ "LLC-loads", LOADS(LL, ACCESS) },
	{ "LLC-load-misses", LOADS(LL, MISS) },
	{ "dTLB-load-misses", LOADS(DTLB, MISS) },
	{ "task-clock", SOFTWARE(TASK_CLOCK) },
	{ "page-faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES), true },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS), true },
};

const char *kl_events_name(size_t index)
{
	return index < KL_COUNT(known_events) ? known_events[index].name : NULL;
}

static const struct known_event *find_event(const char *name)
{
	for (size_t i = 0; i < KL_COUNT(known_events); i++)
		if (!strcasecmp(name, known_events[i].name))
			return &known_events[i];
	return NULL;
}

static struct kl_error *refuse(const char *name, size_t length)
{
	KL_SCOPED(kl_buffer) struct kl_buffer names = { 0 };
	for (size_t i = 0; i < KL_COUNT(known_events); i++)
		kl_buffer_printf(&names, "%s, ", known_events[i].name);
	return kl_error_new(KL_ERR_USAGE,
			    "unknown event '%.*s'; choose from %sor a raw one such as r01c2",
			    (int)length, name, kl_buffer_text(&names));
}

static bool parse(struct kl_event_setting *event)
{
	const struct known_event *known = find_event(event->name);
	const char *digits = event->name + 1;
	event->type = known ? known->type : PERF_TYPE_RAW;
	event->config = known ? known->config : strtoull(digits, NULL, 16);
	return known || (*event->name == 'r' && *digits && strlen(digits) <= 16 &&
			 !digits[strspn(digits, "0123456789abcdefABCDEF")]);
}

static bool has_event(const struct kl_settings *settings, const struct kl_event_setting *event)
{
	for (size_t i = 0; i < settings->event_count; i++)
		if (settings->events[i].type == event->type &&
		    settings->events[i].config == event->config)
			return true;
	return false;
}

struct kl_error *kl_events_add(const char *list, struct kl_settings *settings)
{
	for (size_t length; *(list += strspn(list, ", ")); list += length) {
		length = strcspn(list, ", ");
		struct kl_event_setting event = { 0 };
		memcpy(event.name, list, KL_MIN(length, sizeof(event.name) - 1));
		if (!parse(&event))
			return refuse(list, length);
		if (has_event(settings, &event))
			continue;
		if (settings->event_count == KL_MAX_EVENTS)
			return kl_error_new(KL_ERR_USAGE,
					    "--events has more than %d; leave some out",
					    KL_MAX_EVENTS);
		settings->events[settings->event_count++] = event;
	}
	return NULL;
}

const char *kl_events_explain(int failure)
{
	switch (failure) {
	case EACCES:
		return "kernel.perf_event_paranoid forbids it";
	case EPERM:
	case ENOSYS:
		return "perf_event_open is not allowed here, as in a container";
	case ENOENT:
	case ENODEV:
	case EOPNOTSUPP:
		return "this processor, or its virtual machine, has no such counter";
	case EINVAL:
		return "the processor has no counter for it, or none left beside the other events";
	default:
		return strerror(failure);
	}
}

static int open_event(struct kl_event_setting *event, int leader)
{
	const struct known_event *known = find_event(event->name);
	int fd = kl_perf_open_counter(event, leader);
	if (fd < 0 && errno == EACCES && !(known && known->is_kernels)) {
		event->is_user_only = true;
		fd = kl_perf_open_counter(event, leader);
	}
	event->is_available = fd >= 0;
	if (fd < 0 || event->is_user_only)
		snprintf(event->detail, sizeof(event->detail), "%s",
			 fd < 0 ? kl_events_explain(errno)
				: "outside the kernel only, by kernel.perf_event_paranoid");
	return fd;
}

void kl_events_probe(struct kl_settings *settings)
{
	int fds[KL_MAX_EVENTS], leader = -1;
	size_t count = settings->event_count;
	for (size_t i = 0; i < count; i++) {
		fds[i] = open_event(&settings->events[i], leader);
		leader = leader < 0 ? fds[i] : leader;
	}
	for (size_t i = 0; i < count; i++)
		close_cleanup(&fds[i]);
}
