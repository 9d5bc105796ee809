// Loads a libpython, and twice starts it, runs the code and ends it.
#include <dlfcn.h>

int main(int argc, char **argv)
{
	void *python = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : 0;
	if (!python)
		return 2;
	for (int round = 0; round < 2; round++) {
		((void (*)(void))dlsym(python, "Py_Initialize"))();
		((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(argv[2]);
		((void (*)(void))dlsym(python, "Py_Finalize"))();
	}
	return 0;
}
