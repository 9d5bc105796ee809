#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

static size_t count_digits(uint64_t number)
{
	size_t count = 1;
	for (; number >= 10000; number /= 10000)
		count += 4;
	return count + (number >= 10) + (number >= 100) + (number >= 1000);
}

// Exports spend much of their time here, so the digits go straight to their places, two at a time.
void kl_buffer_add_integer(struct kl_buffer *buffer, int64_t value)
{
#define TENS(d) #d "0" #d "1" #d "2" #d "3" #d "4" #d "5" #d "6" #d "7" #d "8" #d "9"
	static const char pairs[] =
		TENS(0) TENS(1) TENS(2) TENS(3) TENS(4) TENS(5) TENS(6) TENS(7) TENS(8) TENS(9);
	uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
	size_t end = buffer->count + (value < 0) + count_digits(rest);
	if (kl_unlikely(!kl_vec_reserve(buffer, end + 1))) {
		buffer->failed = true;
		return;
	}
	char *at = buffer->items + end;
	buffer->items[buffer->count] = '-';
	buffer->count = end;
	for (; rest >= 100; rest /= 100)
		memcpy(at -= 2, pairs + 2 * (rest % 100), 2);
	if (rest >= 10)
		memcpy(at - 2, pairs + 2 * rest, 2);
	else
		at[-1] = (char)('0' + rest);
}

void kl_buffer_repeat(struct kl_buffer *buffer, int byte, size_t count)
{
	while (count--)
		kl_buffer_add_byte(buffer, byte);
}

void kl_buffer_printf(struct kl_buffer *buffer, const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0) {
		buffer->failed = true;
		return;
	}
	kl_buffer_add(buffer, text, (size_t)length);
	free(text);
}

const char *kl_buffer_text(struct kl_buffer *buffer)
{
	if (!buffer->items)
		return "";
	buffer->items[buffer->count] = '\0';
	return buffer->items;
}
