#include "cli/screen.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

enum {
	BLOCK_BYTES = 1 << 16
};

static bool wants_colour(void)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
	return !(refusal && *refusal) && !(terminal && !strcmp(terminal, "dumb"));
}

void kl_screen_init(struct kl_screen *screen, FILE *out)
{
	*screen = (struct kl_screen){ .out = out, .width = SIZE_MAX };
	struct winsize size;
	if (!ioctl(fileno(out), TIOCGWINSZ, &size) && size.ws_col)
		screen->width = size.ws_col;
	screen->has_colour = isatty(fileno(out)) && wants_colour();
}

size_t kl_screen_fit(const char *text, size_t length, size_t width)
{
	// No character takes more columns than bytes.
	if (length <= width)
		return length;
	size_t at = 0;
	for (size_t used = 0; at < length;) {
		uint32_t code;
		size_t size = kl_utf8_decode(text + at, length - at, &code);
		used += kl_text_width(text + at, size);
		if (!size || used > width)
			break;
		at += size;
	}
	return at;
}

void kl_screen_add_line(struct kl_screen *screen, const char *style, struct kl_buffer *line,
			size_t width)
{
	const char *text = kl_buffer_text(line);
	size_t length = kl_screen_fit(text, line->count, width);
	while (length && text[length - 1] == ' ')
		length--;
	bool is_styled = screen->has_colour && *style;
	kl_buffer_add_text(&screen->text, is_styled ? style : "");
	kl_buffer_add(&screen->text, text, length);
	kl_buffer_add_text(&screen->text, is_styled ? "\033[0m\n" : "\n");
	screen->text.failed |= line->failed;
	line->count = 0;
}

struct kl_error *kl_screen_drain(struct kl_screen *screen)
{
	return screen->text.count < BLOCK_BYTES ? NULL : kl_screen_flush(screen);
}

struct kl_error *kl_screen_flush(struct kl_screen *screen)
{
	const char *text = kl_buffer_text(&screen->text);
	size_t length = screen->text.count;
	screen->text.count = 0;
	if (screen->text.failed)
		return kl_error_nomem();
	if (fwrite(text, 1, length, screen->out) < length || fflush(screen->out))
		return kl_error_errno("cannot write to standard %s",
				      screen->out == stderr ? "error" : "output");
	return NULL;
}
