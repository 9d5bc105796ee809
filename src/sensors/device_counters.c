#include "sensors/device_counters.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"

enum {
	PATIENCE_MS = 30000
};

static void become_server(const struct kl_device_counters *counters, const char *sdk, pid_t parent,
			  int ready)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(1);
	int null = open("/dev/null", O_RDWR);
	for (int fd = STDIN_FILENO; null >= 0 && fd <= STDOUT_FILENO; fd++)
		dup2(null, fd);
	// What the command is to inherit must not be held open here.
	for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
		if (fd != ready)
			close(fd);
	kl_device_counters_serve(counters, sdk, ready);
}

struct kl_error *kl_device_counters_start(struct kl_device_counters *counters,
					  const char *const *addresses, const char *sdk)
{
	void *memory = mmap(NULL, counters->gpu_count * sizeof(*counters->gpus),
			    PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return kl_error_nomem();
	counters->gpus = memory;
	for (size_t i = 0; i < counters->gpu_count; i++)
		snprintf(counters->gpus[i].address, sizeof(counters->gpus[i].address), "%s",
			 addresses[i]);
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return kl_error_errno("cannot start the reader of the counters");
	KL_SCOPED(close) int reader = ends[0];
	pid_t parent = getpid();
	counters->pid = fork();
	if (!counters->pid)
		become_server(counters, sdk, parent, ends[1]);
	close(ends[1]);
	if (counters->pid < 0)
		return kl_error_errno("cannot start the reader of the counters");
	char byte;
	if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ reader, POLLIN }, 1, PATIENCE_MS)) <= 0 ||
	    read(reader, &byte, 1) != 1)
		return kl_error_new(KL_ERR_IO,
				    "rocprofiler-sdk crashed or hung while it set up the counters");
	return NULL;
}

double kl_device_counters_get(const struct kl_device_counters *counters, size_t gpu, size_t name)
{
	const struct kl_counted_gpu *counted =
		counters->gpus && gpu < counters->gpu_count ? &counters->gpus[gpu] : NULL;
	bool is_recent =
		counted && counted->time_ns &&
		kl_now_ns() - counted->time_ns < 2 * counters->interval_ns + 250 * KL_NS_PER_MS;
	return is_recent ? counted->values[name] : NAN;
}

void kl_device_counters_cleanup(struct kl_device_counters *counters)
{
	if (counters->pid > 0 && !kill(counters->pid, SIGKILL))
		TEMP_FAILURE_RETRY(waitpid(counters->pid, NULL, 0));
	if (counters->gpus)
		munmap(counters->gpus, counters->gpu_count * sizeof(*counters->gpus));
}
