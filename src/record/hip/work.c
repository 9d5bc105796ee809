#include "record/hip/work.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "record/hip/calls.h"
#include "record/hip/topology.h"
#include "record/names.h"
#include "record/session.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

enum {
	QUIET_MS = 40,
	PATIENCE_MS = 1000,
};

static _Atomic bool has_news;
static _Atomic pid_t owner; // A forked child gets no reports.

void kl_hip_expect_work(void)
{
	if (kl_likely(has_news))
		return;
	owner = getpid();
	has_news = true;
}

void kl_hip_await_work(void)
{
	if (!has_news || owner != getpid())
		return;
	int saved_errno = errno;
	int64_t deadline_ns = kl_now_ns() + PATIENCE_MS * KL_NS_PER_MS;
	while (atomic_exchange(&has_news, false) && kl_now_ns() < deadline_ns)
		nanosleep(&(struct timespec){ .tv_nsec = QUIET_MS * KL_NS_PER_MS }, NULL);
	errno = saved_errno;
}

static enum kl_op_kind copy_kind(uint32_t command)
{
	switch (command) {
	case CL_COMMAND_READ_BUFFER:
	case CL_COMMAND_READ_BUFFER_RECT:
	case CL_COMMAND_READ_IMAGE:
		return KL_OP_KIND_DEVICE_TO_HOST;
	case CL_COMMAND_WRITE_BUFFER:
	case CL_COMMAND_WRITE_BUFFER_RECT:
	case CL_COMMAND_WRITE_IMAGE:
		return KL_OP_KIND_HOST_TO_DEVICE;
	case CL_COMMAND_COPY_BUFFER:
	case CL_COMMAND_COPY_BUFFER_RECT:
	case CL_COMMAND_COPY_IMAGE:
	case CL_COMMAND_COPY_IMAGE_TO_BUFFER:
	case CL_COMMAND_COPY_BUFFER_TO_IMAGE:
		return KL_OP_KIND_DEVICE_TO_DEVICE;
	case CL_COMMAND_FILL_BUFFER:
	case CL_COMMAND_FILL_IMAGE:
		return KL_OP_KIND_FILL;
	default:
		return KL_OP_KIND_COPY;
	}
}

// Has the kernel read the text, so that a pointer which is none cannot crash the program.
static uint32_t name_warily(const char *kernel)
{
	char text[4096];
	size_t first_bytes = sizeof(text) - (uintptr_t)kernel % sizeof(text);
	// A part that cannot be read whole is not read at all, so the parts end with pages.
	struct iovec parts[] = { { (void *)kernel, first_bytes },
				 { (void *)(kernel + first_bytes), sizeof(text) - first_bytes } };
	int saved_errno = errno;
	ssize_t length = process_vm_readv(getpid(), &(struct iovec){ text, sizeof(text) }, 1, parts,
					  KL_COUNT(parts), 0);
	errno = saved_errno;
	return length > 0 ? kl_name_of(KL_NAME_KERNEL, text, strnlen(text, (size_t)length)) : 0;
}

void kl_hip_add_work(uint32_t operation, const struct kl_hip_record *record, bool is_trusted)
{
	if (!kl_session_is_open())
		return;
	if (record->domain != KL_HIP_DOMAIN_WORK || record->operation != operation) {
		kl_session_note(KL_SOURCE_GPU, KL_STATUS_UNTRACED, "",
				"this release of HIP describes device work in a way that kernlight "
				"does not know; use --backend rocprofiler-sdk");
		return;
	}
	if (record->correlation == KL_HIP_UNRECORDED || operation > KL_HIP_BARRIER ||
	    (operation == KL_HIP_BARRIER && !record->start_ns))
		return;
	// Another tool may have launched it while it had the hook.
	bool is_ours = kl_hip_is_our_work(record);
	if (!is_ours && !kl_session_is_recording())
		return;
	kl_hip_expect_work();
	struct kl_work_record work = { is_ours ? record->correlation : 0,
				       .kind = KL_OP_KIND_BARRIER, .queue = (uint32_t)record->queue,
				       .device = kl_hip_name_node(record->node) };
	kl_hip_convert_times(record->start_ns, record->end_ns, &work);
	if (operation == KL_HIP_COPY) {
		work.kind = copy_kind(record->command);
		work.shape.copy.size_bytes = record->size_bytes;
	} else if (operation == KL_HIP_DISPATCH) {
		work.kind = KL_OP_KIND_KERNEL;
		if (record->kernel)
			work.kernel = is_trusted ? kl_name_of(KL_NAME_KERNEL, record->kernel,
							      strlen(record->kernel))
						 : name_warily(record->kernel);
	}
	kl_gpu_work(&work, operation == KL_HIP_COPY);
}
