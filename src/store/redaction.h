// The secrets in a database that an earlier release wrote, or another tool.
#ifndef KL_STORE_REDACTION_H
#define KL_STORE_REDACTION_H

#include "base/redactor.h"
#include "store/reader.h"

// Whether the file was written without secrets.
struct kl_error *kl_store_is_redacted(struct kl_store *store, bool *ret);

// Otherwise, has temporary views stand for the tables that may hold some, in every statement.
struct kl_error *kl_store_redact(struct kl_store *store);

// Changes a database of rocprofv3, which has each process's command and whole environment.
struct kl_error *kl_redact_rocprof_database(const char *path, struct kl_redactor *redactor);

#endif
