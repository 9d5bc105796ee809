// Runs a command from its handler of the abort that the allocator raises with its lock taken.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const char *command;

static void handle(int number)
{
	// NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): real crash handlers do this.
	_exit(number != SIGABRT || system(command));
}

static void *do_nothing(void *unused)
{
	return unused;
}

int main(int count, char **words)
{
	command = words[count - 1];
	// The allocator takes no lock until there has been a second thread.
	pthread_t thread;
	pthread_create(&thread, NULL, do_nothing, NULL);
	pthread_join(thread, NULL);
	signal(SIGABRT, handle);
	void (*volatile release)(void *) = free;
	void *block = malloc(1 << 16);
	release(block);
	release(block);
	return 2;
}
