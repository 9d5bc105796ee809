// What NVTX 3 shares with an injected library. The tests compare it with NVIDIA's headers.
#ifndef KL_RECORD_MARKERS_NVTX_ABI_H
#define KL_RECORD_MARKERS_NVTX_ABI_H

#include "base/compiler.h"

enum {
	KL_NVTX_CALLBACKS_TABLE = 1,
	KL_NVTX_CORE = 1,
	KL_NVTX_CORE2 = 5,
};

enum kl_nvtx_message_type {
	KL_NVTX_ASCII = 1,
	KL_NVTX_WIDE,
	KL_NVTX_REGISTERED,
};

struct kl_nvtx_attributes {
	uint16_t version, size;
	char unused[28];
	int32_t message_type;
	const void *message;
};

struct kl_nvtx_callbacks {
	size_t size;
	int (*get_slots)(int module, void ****ret_slots, unsigned *ret_count);
};

// clang-format off
// Takes the module, NVIDIA's name for the slot, its number, and the function that goes in it.
#define KL_NVTX_EACH_SLOT(slot)                                                                    \
	slot(CORE, MarkEx, 1, mark_ex)                                                             \
	slot(CORE, MarkA, 2, mark_a)                                                               \
	slot(CORE, MarkW, 3, mark_w)                                                               \
	slot(CORE, RangeStartEx, 4, start_ex)                                                      \
	slot(CORE, RangeStartA, 5, start_a)                                                        \
	slot(CORE, RangeStartW, 6, start_w)                                                        \
	slot(CORE, RangeEnd, 7, end)                                                               \
	slot(CORE, RangePushEx, 8, push_ex)                                                        \
	slot(CORE, RangePushA, 9, push_a)                                                          \
	slot(CORE, RangePushW, 10, push_w)                                                         \
	slot(CORE, RangePop, 11, pop)                                                              \
	slot(CORE, NameOsThreadA, 14, name_thread_a)                                               \
	slot(CORE, NameOsThreadW, 15, name_thread_w)                                               \
	slot(CORE2, DomainMarkEx, 1, mark_in)                                                      \
	slot(CORE2, DomainRangeStartEx, 2, start_in)                                               \
	slot(CORE2, DomainRangeEnd, 3, end_in)                                                     \
	slot(CORE2, DomainRangePushEx, 4, push_in)                                                 \
	slot(CORE2, DomainRangePop, 5, pop_in)                                                     \
	slot(CORE2, DomainRegisterStringA, 10, register_a)                                         \
	slot(CORE2, DomainRegisterStringW, 11, register_w)                                         \
	slot(CORE2, DomainCreateA, 12, create_domain_a)                                            \
	slot(CORE2, DomainCreateW, 13, create_domain_w)
// clang-format on

#endif
