// Prints a line and exits with 3, or becomes the command in its arguments.
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc > 1)
		execv(argv[1], argv + 1);
	puts("hello");
	return 3;
}
