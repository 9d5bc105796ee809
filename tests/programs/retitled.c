// Writes over its first argument, as nginx does for a title, or as dirname does in passing.
#include <libgen.h>
#include <string.h>

int main(int count, char **words)
{
	if (count > 1 && !strcmp(words[1], "title"))
		strcpy(words[0], "nginx: w");
	else
		dirname(words[0]);
	return 0;
}
