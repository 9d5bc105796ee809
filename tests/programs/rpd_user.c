// Uses RPD's C functions. Its arguments are steps: a label to record, or a word below.
#include <rpd_tracer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words)
{
	for (int i = 1; i < count; i++) {
		if (!strcmp(words[i], "start")) {
			rpdstart();
		} else if (!strcmp(words[i], "stop")) {
			rpdstop();
		} else if (!strcmp(words[i], "flush")) {
			rpdflush();
		} else if (!strcmp(words[i], "_exit")) {
			_exit(0);
		} else if (!strcmp(words[i], "wait")) {
			if (puts("waiting") < 0 || fflush(stdout) || getchar() == EOF)
				return 1;
		} else {
			rpd_rangePush("mine", "step", words[i]);
			rpd_rangePop();
		}
	}
	return 0;
}
