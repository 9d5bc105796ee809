// Looks symbols up in the ways that depend on who asks, and prints what it finds. Built with
// -shared, it is a library that Python loads into a scope of its own.
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

static void show(void *handle, const char *name)
{
	errno = 77;
	void *symbol = dlsym(handle, name);
	int number = errno;
	const char *error = dlerror();
	Dl_info place = { .dli_fname = "" };
	if (symbol)
		dladdr(symbol, &place);
	printf("%s: %s, %d, %d\n", name, place.dli_fname, error && strstr(error, name), number);
}

int main(void)
{
	void *program = dlopen(NULL, RTLD_LAZY), *math = dlopen("libm.so.6", RTLD_LAZY);
	show(RTLD_DEFAULT, "main");
	show(RTLD_NEXT, "main");
	show(RTLD_NEXT, "puts");
	show(math, "cos");
	static const char *const absent[] = { "hipMalloc", "hipRegisterTracerCallback",
					      "cuptiSubscribe", "roctxMarkA",
					      "__hipRegisterFatBinary" };
	for (size_t i = 0; i < sizeof(absent) / sizeof(*absent); i++) {
		show(RTLD_DEFAULT, absent[i]);
		show(program, absent[i]);
		show(math, absent[i]);
	}
	return 0;
}
