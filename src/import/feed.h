// What the readers of other formats share. They give calls and ops in any order, tied by
// correlation numbers. A failure fails the writer, and kl_feed_failed tells a reader to stop.
#ifndef KL_IMPORT_FEED_H
#define KL_IMPORT_FEED_H

#include "base/redactor.h"
#include "import/copier.h"
#include "import/metadata.h"

// 0 for what is unknown.
struct kl_op_shape {
	int64_t size_bytes, grid[3], workgroup[3], shared_bytes,
		private_bytes; // The grid is in work items.
};

// Correlation numbers count within a scope, such as a process. 0 is none.
struct kl_tie {
	int64_t number, scope;
};

// It starts zeroed, but for the copier's writer.
struct kl_feed {
	struct kl_copier copier;
	struct kl_metadata metadata;
	struct kl_spill launches, ops;
	struct kl_map launch_by_tie, device_names, used_devices;
	// ROCm numbers a kernel's device in another way than its list of devices. So a name that
	// all in the list share serves for any other. It is -1 if they differ.
	int64_t common_device_name;
	struct kl_map plain_names; // Of kernels, by their mangled ones.
	int64_t node; // RPD's strides keep the processes and devices of different nodes apart.
	int64_t event_count;
	struct kl_redactor redactor;
	struct kl_buffer redacted;
};

static inline bool kl_feed_failed(const struct kl_feed *feed)
{
	return kl_writer_failed(feed->copier.writer);
}

// `shape` may be NULL. It serves for those of the call's ops that have none.
int64_t kl_feed_call(struct kl_feed *feed, struct kl_span span, const char *domain,
		     const char *name, const char *args, struct kl_tie tie,
		     const struct kl_op_shape *shape);

// A name or a label without its secrets, valid until the next call. It may be a command.
const char *kl_feed_redact(struct kl_feed *feed, const char *text);

static inline int64_t kl_feed_region(struct kl_feed *feed, struct kl_span span, const char *label)
{
	return kl_feed_call(feed, span, KL_DOMAIN_MARKER, KL_DOMAIN_MARKER,
			    kl_feed_redact(feed, label), (struct kl_tie){ 0 }, NULL);
}

#define KL_NO_QUEUE INT64_MIN

// The span's pid is the device, and its tid the queue or KL_NO_QUEUE. A kernel's name is demangled.
// Returns the op's id, or 0 if it is left out.
int64_t kl_feed_op(struct kl_feed *feed, struct kl_span span, const char *type, const char *name,
		   struct kl_tie tie, const struct kl_op_shape *shape);

void kl_feed_counter(struct kl_feed *feed, struct kl_span span, const char *name, double value);

// Names are kept only for what has events. A tid of -1 names the process.
void kl_feed_name(struct kl_feed *feed, int64_t pid, int64_t tid, const char *name);
void kl_feed_name_device(struct kl_feed *feed, int64_t device, const char *name);

// Our opType for a copy, from words such as HtoD or MEMORY_COPY_HOST_TO_DEVICE.
const char *kl_feed_copy_type(const char *words);

// Ties and totals all that was given since the last call, which `source` names in the health table.
struct kl_error *kl_feed_settle(struct kl_feed *feed, const char *source);

void kl_feed_cleanup(struct kl_feed *feed);

#endif
