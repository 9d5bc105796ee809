#include <nvtx3/nvToolsExt.h>

#include "check.h"
#include "record/markers/nvtx_abi.h"

SAME(KL_NVTX_CALLBACKS_TABLE, NVTX_ETID_CALLBACKS)
SAME(KL_NVTX_ASCII, NVTX_MESSAGE_TYPE_ASCII)
SAME(KL_NVTX_WIDE, NVTX_MESSAGE_TYPE_UNICODE)
SAME(KL_NVTX_REGISTERED, NVTX_MESSAGE_TYPE_REGISTERED)
SAME(sizeof(struct kl_nvtx_attributes), NVTX_EVENT_ATTRIB_STRUCT_SIZE)
SAME_FIELD(struct kl_nvtx_attributes, size, nvtxEventAttributes_t, size)
SAME_FIELD(struct kl_nvtx_attributes, message_type, nvtxEventAttributes_t, messageType)
SAME_FIELD(struct kl_nvtx_attributes, message, nvtxEventAttributes_t, message)
SAME_FIELD(struct kl_nvtx_callbacks, get_slots, NvtxExportTableCallbacks, GetModuleFunctionTable)

#define SLOT(module, name, index, function)                                                        \
	SAME(KL_NVTX_##module, NVTX_CB_MODULE_##module) SAME(index, NVTX_CBID_##module##_##name)
KL_NVTX_EACH_SLOT(SLOT)
