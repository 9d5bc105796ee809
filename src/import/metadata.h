// The metadata of several traces, as that of one.
#ifndef KL_IMPORT_METADATA_H
#define KL_IMPORT_METADATA_H

#include "analyze/trace.h"
#include "store/writer.h"

// A zeroed one is empty.
struct kl_metadata {
	struct kl_strings tags;
	KL_VEC(char *) values; // In the order of the tags.
};

struct kl_error *kl_metadata_add(struct kl_metadata *metadata, struct kl_trace *trace);
void kl_metadata_write(const struct kl_metadata *metadata, struct kl_writer *writer);
void kl_metadata_deinit(struct kl_metadata *metadata);

#endif
