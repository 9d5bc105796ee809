#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void kl_buffer_add_integer(struct kl_buffer *buffer, int64_t value)
{
	char digits[24], *end = digits + sizeof(digits), *at = end;
	uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
	do {
		*--at = (char)('0' + rest % 10);
		rest /= 10;
	} while (rest);
	if (value < 0)
		*--at = '-';
	kl_buffer_add(buffer, at, (size_t)(end - at));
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
