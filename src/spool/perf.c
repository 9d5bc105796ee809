#include "spool/perf.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_event(struct perf_event_attr *attributes, int32_t tid, int leader)
{
	attributes->size = sizeof(*attributes);
	attributes->exclude_hv = true;
	return (int)syscall(SYS_perf_event_open, attributes, tid, -1, leader, PERF_FLAG_FD_CLOEXEC);
}

// The C library's close is a point of cancellation.
static void close_quietly(int fd)
{
	int saved_errno = errno;
	syscall(SYS_close, fd);
	errno = saved_errno;
}

// Before Linux 5.9, and without /proc, any number of them counts as one.
int64_t kl_perf_count_filters(void)
{
	static const char label[] = "\nSeccomp_filters:\t";
	if (prctl(PR_GET_SECCOMP) <= 0)
		return 0;
	int fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/status",
			      O_RDONLY | O_CLOEXEC);
	int64_t count = 0;
	char text[256];
	size_t matched = 0;
	for (long length; (length = syscall(SYS_read, fd, text, sizeof(text))) > 0;)
		for (const char *at = text; at < text + length; at++) {
			if (!label[matched] && *at != '\n')
				count = 10 * count + *at - '0';
			else
				matched = *at == label[matched] ? matched + 1 : *at == '\n';
		}
	close_quietly(fd);
	return KL_MAX(count, 1);
}

int kl_perf_open_signal(int32_t tid, int64_t period_ns, bool is_once)
{
	int fd = open_event(&(struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
						       .config = PERF_COUNT_SW_TASK_CLOCK,
						       .sample_period = (uint64_t)period_ns,
						       .disabled = true,
						       .exclude_kernel = true },
			    tid, -1);
	if (fd < 0 ||
	    (!fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, tid }) &&
	     !fcntl(fd, F_SETSIG, KL_PERF_SIGNAL) && !fcntl(fd, F_SETFL, O_ASYNC) &&
	     !ioctl(fd, is_once ? PERF_EVENT_IOC_REFRESH : PERF_EVENT_IOC_ENABLE, is_once)))
		return fd;
	close_quietly(fd);
	return -1;
}

static struct perf_event_attr describe_counter(const struct kl_event_setting *event)
{
	return (struct perf_event_attr){ .type = event->type,
					 .config = event->config,
					 .read_format = PERF_FORMAT_GROUP |
							PERF_FORMAT_TOTAL_TIME_ENABLED |
							PERF_FORMAT_TOTAL_TIME_RUNNING,
					 .exclude_kernel = event->is_user_only != 0 };
}

int kl_perf_open_counter(const struct kl_event_setting *event, int leader)
{
	struct perf_event_attr wish = describe_counter(event);
	wish.disabled = leader < 0;
	return open_event(&wish, 0, leader);
}

int kl_perf_open_process_counter(const struct kl_event_setting *event)
{
	struct perf_event_attr wish = describe_counter(event);
	wish.inherit = wish.inherit_thread = true;
	int fd = open_event(&wish, 0, -1);
	// Before Linux 5.13, child processes count too.
	wish.inherit_thread = false;
	return fd < 0 && errno == EINVAL ? open_event(&wish, 0, -1) : fd;
}

void *kl_perf_hold(int fd)
{
	if (fd < 0)
		return NULL;
	void *page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
	close_quietly(fd);
	return page == MAP_FAILED ? NULL : page;
}
