// Runs PROGRAM with one ARGUMENT and an empty environment, by each of the C library's ways.
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	EXEC_WAYS = 10
};

static void become(int way, char **words)
{
	char *none[] = { NULL };
	switch (way) {
	case 0:
		execve(words[0], words, none);
		break;
	case 1:
		execv(words[0], words);
		break;
	case 2:
		execvp(words[0], words);
		break;
	case 3:
		execvpe(words[0], words, none);
		break;
	case 4:
		execl(words[0], words[0], words[1], NULL);
		break;
	case 5:
		execlp(words[0], words[0], words[1], NULL);
		break;
	case 6:
		execle(words[0], words[0], words[1], NULL, none);
		break;
	case 7:
		execveat(open("/", O_PATH), words[0] + 1, words, none, 0);
		break;
	case 8:
		syscall(SYS_execve, words[0], words, none);
		break;
	default:
		fexecve(open(words[0], O_RDONLY), words, none);
	}
	_exit(1);
}

int main(int argc, char **argv)
{
	if (argc != 3 || clearenv())
		return 2;
	for (int way = 0; way < EXEC_WAYS; way++)
		if (!fork())
			become(way, argv + 1);
	pid_t pid;
	posix_spawn(&pid, argv[1], NULL, NULL, argv + 1, NULL);
	posix_spawnp(&pid, argv[1], NULL, NULL, argv + 1, (char *[]){ NULL });
	int failures = 0;
	for (int status; wait(&status) > 0;)
		failures += status != 0;
	return failures;
}
