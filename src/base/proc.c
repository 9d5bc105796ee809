#include "base/proc.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"

// The fields' numbers in proc(5).
enum {
	STATE = 3,
	USER_TIME = 14,
	SYSTEM_TIME = 15,
	START_TIME = 22,
};

bool kl_proc_read_stat(pid_t pid, struct kl_proc_stat *ret)
{
	char path[32], text[1024] = "";
	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	KL_SCOPED(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	// The name before the state may have any bytes in it.
	char *rest = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
	if (!rest || strlen(rest) < strlen(") R"))
		return false;
	char state = rest[2];
	rest += strlen(") R");
	int64_t fields[START_TIME + 1], tick_ns = KL_NS_PER_S / sysconf(_SC_CLK_TCK);
	for (int number = STATE + 1; number <= START_TIME; number++)
		fields[number] = strtoll(rest, &rest, 10);
	*ret = (struct kl_proc_stat){ state, (fields[USER_TIME] + fields[SYSTEM_TIME]) * tick_ns,
				      kl_clock_ns(CLOCK_BOOTTIME) - fields[START_TIME] * tick_ns };
	return true;
}
