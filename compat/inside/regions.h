// The regions of rocprofiler-systems' user API, which are ended by name. All keep errno, and return
// 0 unless memory ran out.
#ifndef KL_COMPAT_INSIDE_REGIONS_H
#define KL_COMPAT_INSIDE_REGIONS_H

#include <rocprofiler-systems/categories.h>

int kl_user_push(const char *name, rocprofsys_annotation_t *annotations, size_t count);
int kl_user_pop(const char *name, rocprofsys_annotation_t *annotations, size_t count);
int kl_user_mark(const char *name, rocprofsys_annotation_t *annotations, size_t count);

#endif
