#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

size_t kl_utf8_decode(const char *text, size_t length, uint32_t *ret)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	if (bytes[0] < 0x80) {
		*ret = bytes[0];
		return 1;
	}
	size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size > length)
		return 0;
	uint32_t code = bytes[0] & (0x7fU >> size);
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3fU);
	}
	if (code < smallest[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	*ret = code;
	return size;
}

enum escaping {
	VALID,
	PRINTABLE,
	JSON
};

// Control characters, and the marks that reorder a line of text.
static bool acts_on_terminal(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static bool needs_escape(uint32_t code, enum escaping escaping)
{
	if (escaping == JSON)
		return code < 0x20 || code == '"' || code == '\\';
	return escaping == PRINTABLE ? acts_on_terminal(code) : code == 0;
}

static void add_escaped(struct kl_buffer *out, const char *text, size_t length,
			enum escaping escaping)
{
	size_t copied = 0;
	for (size_t at = 0; at < length;) {
		uint32_t code = 0;
		size_t size = kl_utf8_decode(text + at, length - at, &code);
		if (size && !needs_escape(code, escaping)) {
			at += size;
			continue;
		}
		kl_buffer_add(out, text + copied, at - copied);
		if (!size)
			kl_buffer_printf(out, "%s\\x%02x", escaping == JSON ? "\\" : "",
					 (unsigned char)text[at]);
		else if (code == '\n' || code == '\t')
			kl_buffer_add_text(out, code == '\n' ? "\\n" : "\\t");
		else if (code == '"' || code == '\\')
			kl_buffer_printf(out, "\\%c", (int)code);
		else if (escaping == JSON || code > 0x7f)
			kl_buffer_printf(out, "\\u%04x", code);
		else
			kl_buffer_printf(out, "\\x%02x", code);
		at += size ? size : 1;
		copied = at;
	}
	kl_buffer_add(out, text + copied, length - copied);
}

void kl_text_add_valid(struct kl_buffer *out, const char *text, size_t length)
{
	add_escaped(out, text, length, VALID);
}

void kl_text_add_printable(struct kl_buffer *out, const char *text, size_t length)
{
	add_escaped(out, text, length, PRINTABLE);
}

void kl_text_add_json(struct kl_buffer *out, const char *text, size_t length)
{
	kl_buffer_add_byte(out, '"');
	add_escaped(out, text, length, JSON);
	kl_buffer_add_byte(out, '"');
}

void kl_text_add_shell(struct kl_buffer *out, const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+=/.,:@%";
	if (*word && !word[strspn(word, plain)]) {
		kl_buffer_add_text(out, word);
		return;
	}
	kl_buffer_add_byte(out, '\'');
	for (; *word; word++)
		if (*word == '\'')
			kl_buffer_add_text(out, "'\\''");
		else
			kl_buffer_add_byte(out, *word);
	kl_buffer_add_byte(out, '\'');
}

void kl_text_add_command(struct kl_buffer *out, char *const *words)
{
	for (char *const *word = words; *word; word++) {
		kl_buffer_repeat(out, ' ', word > words);
		kl_text_add_shell(out, *word);
	}
}

void kl_text_add_real(struct kl_buffer *out, double value)
{
	char text[32];
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			break;
	}
	kl_buffer_add_text(out, text);
	if (!strpbrk(text, ".e"))
		kl_buffer_add_text(out, ".0");
}

void kl_text_add_microseconds(struct kl_buffer *out, int64_t time_ns)
{
	int64_t fraction = llabs(time_ns % 1000);
	if (time_ns < 0)
		kl_buffer_add_byte(out, '-');
	kl_buffer_add_integer(out, llabs(time_ns / 1000));
	const char digits[] = { '.', (char)('0' + fraction / 100), (char)('0' + fraction / 10 % 10),
				(char)('0' + fraction % 10) };
	kl_buffer_add(out, digits, sizeof(digits));
}

static void add_scaled(struct kl_buffer *out, int64_t amount, const char *const units[4])
{
	double size = amount < 0 ? -(double)amount : (double)amount;
	size_t unit = 0;
	for (; size >= 999.5 && unit < 3; unit++)
		size /= 1000;
	int decimals = !unit || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
	kl_buffer_printf(out, "%s%.*f %s", amount < 0 ? "-" : "", decimals, size, units[unit]);
}

void kl_text_add_duration(struct kl_buffer *out, int64_t duration_ns)
{
	add_scaled(out, duration_ns, (const char *const[]){ "ns", "us", "ms", "s" });
}

void kl_text_add_size(struct kl_buffer *out, int64_t size_bytes)
{
	add_scaled(out, size_bytes, (const char *const[]){ "B", "kB", "MB", "GB" });
}

void kl_text_add_count(struct kl_buffer *out, int64_t count)
{
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRId64, count);
	for (int i = 0; i < length; i++) {
		if (i && digits[i - 1] != '-' && (length - i) % 3 == 0)
			kl_buffer_add_byte(out, ',');
		kl_buffer_add_byte(out, digits[i]);
	}
}

void kl_text_add_exact(struct kl_buffer *out, const struct kl_value *value)
{
	if (value->type == KL_TYPE_INTEGER)
		kl_buffer_add_integer(out, value->integer);
	else if (value->type == KL_TYPE_REAL && isfinite(value->real))
		kl_text_add_real(out, value->real);
	else if (value->type == KL_TYPE_REAL)
		kl_buffer_printf(out, "%g", value->real);
	else if (value->type == KL_TYPE_BLOB)
		for (size_t i = 0; i < value->length; i++)
			kl_buffer_printf(out, "%02x", (unsigned char)value->bytes[i]);
}

void kl_text_add_real_amount(struct kl_buffer *out, double amount, const char *unit)
{
	static const char *const prefixes[] = { "u", "m", "", "k", "M", "G" };
	size_t prefix = 2;
	for (; fabs(amount) >= 999.5 && prefix + 1 < KL_COUNT(prefixes); prefix++)
		amount /= 1000;
	for (; amount != 0 && fabs(amount) < 0.9995 && prefix; prefix--)
		amount *= 1000;
	int decimals = amount == 0 || fabs(amount) >= 99.95 ? 0 : fabs(amount) >= 9.995 ? 1 : 2;
	kl_buffer_printf(out, "%.*f %s%s", decimals, amount, prefixes[prefix], unit);
}

void kl_text_add_rounded(struct kl_buffer *out, double value)
{
	if (fabs(value) >= 100 && fabs(value) < 1e18)
		kl_text_add_count(out, llround(value));
	else
		kl_buffer_printf(out, "%.3g", value);
}

// Printable text has none of the characters that XML forbids, but for U+FFFE and U+FFFF.
void kl_text_add_xml(struct kl_buffer *out, const char *name, size_t length, size_t width)
{
	KL_SCOPED(kl_buffer) struct kl_buffer fitted = { 0 };
	kl_text_add_shortened(&fitted, name, length, width);
	out->failed |= fitted.failed;
	for (size_t at = 0, size; at < fitted.count; at += size ? size : 1) {
		uint32_t code = 0;
		size = kl_utf8_decode(fitted.items + at, fitted.count - at, &code);
		if (code == '<' || code == '>' || code == '&')
			kl_buffer_add_text(out, code == '<'   ? "&lt;"
						: code == '>' ? "&gt;"
							      : "&amp;");
		else if (code == 0xfffe || code == 0xffff)
			kl_buffer_printf(out, "\\u%04x", code);
		else
			kl_buffer_add(out, fitted.items + at, size);
	}
}

void kl_text_add_json_value(struct kl_buffer *out, const struct kl_value *value)
{
	if (value->type == KL_TYPE_TEXT) {
		kl_text_add_json(out, value->bytes, value->length);
	} else if (value->type == KL_TYPE_NULL ||
		   (value->type == KL_TYPE_REAL && !isfinite(value->real))) {
		kl_buffer_add_text(out, "null");
	} else {
		const char *quote = value->type == KL_TYPE_BLOB ? "\"" : "";
		kl_buffer_add_text(out, quote);
		kl_text_add_exact(out, value);
		kl_buffer_add_text(out, quote);
	}
}
