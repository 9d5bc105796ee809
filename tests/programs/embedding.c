// Runs Python code as a host that links libpython does. As a library with -DAT_LOAD, it starts the
// interpreter in its constructor.
#include <stdlib.h>

void Py_Initialize(void);
int PyRun_SimpleString(const char *source);

int run(void)
{
	Py_Initialize();
	return PyRun_SimpleString(getenv("SOURCE"));
}

#ifdef AT_LOAD
__attribute__((constructor)) static void start(void)
{
	Py_Initialize();
}
#endif

int main(void)
{
	return run();
}
