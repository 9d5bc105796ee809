/* rocprofiler-systems' user API, in kernlight. Link with -lrocprof-sys-user. The functions are
 * thread-safe, and return a rocprofsys_user_error_t. */
#ifndef ROCPROFSYS_USER_H
#define ROCPROFSYS_USER_H

#include "categories.h"
#include "types.h"

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

/* Switch the recording of function calls, for this thread and for those that start later; or for
 * this thread alone. Regions are still recorded. */
int rocprofsys_user_start_trace(void);
int rocprofsys_user_stop_trace(void);
int rocprofsys_user_start_thread_trace(void);
int rocprofsys_user_stop_thread_trace(void);

/* A pop ends this thread's latest region of that name. */
int rocprofsys_user_push_region(const char *name);
int rocprofsys_user_pop_region(const char *name);
int rocprofsys_user_push_annotated_region(const char *name, rocprofsys_annotation_t *annotations,
					  size_t count);
/* These annotations become a mark. */
int rocprofsys_user_pop_annotated_region(const char *name, rocprofsys_annotation_t *annotations,
					 size_t count);

/* Record a mark. */
int rocprofsys_user_progress(const char *name);
int rocprofsys_user_annotated_progress(const char *name, rocprofsys_annotation_t *annotations,
				       size_t count);

/* Changes what the functions above call. `former` may be null. */
int rocprofsys_user_configure(rocprofsys_user_configure_mode_t mode,
			      rocprofsys_user_callbacks_t callbacks,
			      rocprofsys_user_callbacks_t *former);
int rocprofsys_user_get_callbacks(rocprofsys_user_callbacks_t *callbacks);

const char *rocprofsys_user_error_string(int code);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

#endif
