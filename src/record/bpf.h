// Runs a seccomp filter, which is a program in classic BPF, as the kernel would.
#ifndef KL_RECORD_BPF_H
#define KL_RECORD_BPF_H

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "base/compiler.h"

// Returns the filter's action and data. Whatever the kernel would not load gives a kill.
uint32_t kl_bpf_run(const struct sock_fprog *filter, const struct seccomp_data *data);

#endif
