// plugin_host global|local LIBRARY [FUNCTION]: loads the library, and calls the function.
#include <dlfcn.h>

int main(int argc, char **argv)
{
	void *library = dlopen(argv[2], RTLD_NOW | (*argv[1] == 'g' ? RTLD_GLOBAL : RTLD_LOCAL));
	if (!library)
		return 2;
	return argc > 3 ? ((int (*)(void))dlsym(library, argv[3]))() : 0;
}
