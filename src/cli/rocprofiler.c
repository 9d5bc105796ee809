#include "cli/rocprofiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "spool/environment.h"

#define SDK "librocprofiler-sdk.so"
#define SDK_VARIABLE "ROCPROFILER_REGISTER_LIBRARY"

// With no root, the loader searches. Keeps the reason why a file that is there cannot be used.
static void *load_from(const char *root, char *failure, size_t failure_bytes)
{
	static const char *const files[] = { SDK, SDK ".1", SDK ".0" };
	for (size_t i = 0; i < KL_COUNT(files); i++) {
		char path[PATH_MAX];
		snprintf(path, sizeof(path), "%s%s%s", root ? root : "", root ? "/lib/" : "",
			 files[i]);
		void *library = dlopen(path, RTLD_LAZY);
		if (library)
			return library;
		const char *reason = dlerror();
		if (strncmp(reason, path, strlen(path)) != 0 || !strstr(reason, strerror(ENOENT)))
			snprintf(failure, failure_bytes, ": %s", reason);
	}
	return NULL;
}

// Writes the SDK's path, or else why there is none, which does not begin with a slash.
static void locate(int fd)
{
	char answer[PATH_MAX] = "";
	const char *chosen = getenv(SDK_VARIABLE), *root = getenv("ROCM_PATH");
	void *library = NULL;
	if (chosen && *chosen) {
		if (!(library = dlopen(chosen, RTLD_LAZY)))
			snprintf(answer, sizeof(answer), ": %s", dlerror());
	} else if (!(library = load_from(NULL, answer, sizeof(answer)))) {
		library = load_from(root && *root ? root : "/opt/rocm", answer, sizeof(answer));
	}
	const struct link_map *map;
	if (library && (!dlsym(library, "rocprofiler_set_api_table") ||
			dlinfo(library, RTLD_DI_LINKMAP, &map) || !realpath(map->l_name, answer)))
		strcpy(answer, ": the library that was found is not the SDK");
	_exit(write(fd, answer, strlen(answer)) < 0);
}

// The SDK starts threads and may print, so it is loaded only in a child.
struct kl_error *kl_rocprofiler_find(char *ret, size_t size_bytes)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return kl_error_errno("cannot look for rocprofiler-sdk");
	KL_SCOPED(close) int reader = ends[0];
	pid_t child = fork();
	if (!child) {
		unsetenv(KL_ROCPROFILER_VARIABLE);
		locate(ends[1]);
	}
	close(ends[1]);
	if (child < 0)
		return kl_error_errno("cannot look for rocprofiler-sdk");
	ssize_t length = TEMP_FAILURE_RETRY(read(reader, ret, size_bytes - 1));
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	ret[KL_MAX(length, 0)] = 0;
	if (*ret == '/')
		return NULL;
	return kl_error_new(KL_ERR_IO,
			    "cannot load " SDK "%s; set ROCM_PATH to a ROCm of 6.2 or later", ret);
}

struct kl_error *kl_rocprofiler_enlist(const char *package)
{
	char sdk[PATH_MAX];
	struct kl_error *err = kl_rocprofiler_find(sdk, sizeof(sdk));
	if (err) {
		struct kl_error *longer =
			kl_error_new(err->code, "%s, or leave --backend out", err->message);
		kl_error_destroy(err);
		return longer;
	}
	const char *others = getenv(KL_ROCPROFILER_VARIABLE);
	KL_SCOPED(kl_buffer) struct kl_buffer tools = { 0 };
	kl_buffer_add_text(&tools, others ? others : "");
	if (!others || !strstr(others, KL_ROCPROFILER_FILE))
		kl_buffer_printf(&tools, "%s%s/" KL_ROCPROFILER_FILE, tools.count ? ":" : "",
				 package);
	if (tools.failed || setenv(SDK_VARIABLE, sdk, true) ||
	    setenv(KL_ROCPROFILER_VARIABLE, kl_buffer_text(&tools), true))
		return kl_error_nomem();
	return NULL;
}
