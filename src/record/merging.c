// A name's pattern has an asterisk for each number. A name is serial if many before it have had its
// pattern. There are two bounds: on the names of each kind, and on the call paths below serial
// names, since a region for each step repeats the whole tree of a step.
//
// The counts take no lock, so threads may pass a bound by a few.
#include "record/merging.h"

#include "base/hash.h"
#include "record/session.h"

enum {
	// With its first call path, a name takes about 250 bytes, and a further path about 100.
	MAX_OWN_NAMES = 20000,
	MAX_PATTERNS = 2000,
	MAX_SERIAL_PATHS = 50000,
	NAMES_BEFORE_SERIAL = 16,
	PATTERN_BYTES = 512,
	MIN_HEX_DIGITS = 8, // A shorter run may well be a word.
};

struct pattern {
	size_t length;
	bool has_number;
	char text[PATTERN_BYTES]; // A longer one is cut.
};

static _Atomic uint32_t name_counts[1 << KL_NAME_KIND_BITS], serial_path_count;
// By the hash of a pattern. A collision only makes names serial a little sooner.
static _Atomic uint8_t member_counts[1 << 15];

static const char *find_text(const char *text, const char *end, const char *wanted)
{
	const char *found = memmem(text, (size_t)(end - text), wanted, strlen(wanted));
	return found ? found : end;
}

static void add_as_it_is(struct pattern *pattern, const char *text, const char *end)
{
	size_t length = KL_MIN((size_t)(end - text), PATTERN_BYTES - pattern->length);
	memcpy(pattern->text + pattern->length, text, length);
	pattern->length += length;
}

static bool is_digit(char letter)
{
	return letter >= '0' && letter <= '9';
}

// The length of the number that begins here, in decimal or as a hash or a UUID; or 0.
static size_t measure_number(const char *text, const char *end)
{
	size_t hex_length = 0, digit_count = 0, decimal_length = 0;
	for (; text < end && hex_length < PATTERN_BYTES; text++, hex_length++) {
		bool is_hex = (*text | 0x20) >= 'a' && (*text | 0x20) <= 'f';
		if (!is_digit(*text) && !is_hex && (*text != '-' || !hex_length))
			break;
		digit_count += is_digit(*text);
		decimal_length += digit_count == hex_length + 1;
	}
	return digit_count && hex_length >= MIN_HEX_DIGITS ? hex_length : decimal_length;
}

static bool is_letter(char letter)
{
	return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z';
}

static void add_without_numbers(struct pattern *pattern, const char *text, const char *end)
{
	for (bool is_in_word = false; text < end && pattern->length < PATTERN_BYTES;) {
		size_t length = is_in_word && !is_digit(*text) ? 0 : measure_number(text, end);
		is_in_word = !length && is_letter(*text);
		pattern->text[pattern->length++] = (char)(length ? '*' : *text);
		pattern->has_number |= length != 0;
		text += length ? length : 1;
	}
}

static const char *find_operator_end(const char *text, const char *end)
{
	return find_text(text, find_text(text, end, ", seq = "), ", op_id = ");
}

bool kl_is_operator_label(const char *text, size_t length)
{
	return find_operator_end(text, text + length) != text + length;
}

// The analyses need the name and the shapes of an operator, as in
// "aten::conv2d, seq = 7, op_id = 9, sizes = [[8, 3]], input_op_ids = [(2, 0)]".
static void add_label(struct pattern *pattern, const char *text, const char *end)
{
	const char *numbers = find_operator_end(text, end);
	numbers = numbers == end ? text : numbers;
	const char *sizes = find_text(numbers, end, ", sizes = ");
	const char *inputs = find_text(sizes, end, ", input_op_ids = ");
	add_as_it_is(pattern, text, numbers);
	add_without_numbers(pattern, numbers, sizes);
	add_as_it_is(pattern, sizes, inputs);
	add_without_numbers(pattern, inputs, end);
}

static struct kl_name_text find_pattern(const struct kl_name_text *text, struct pattern *pattern)
{
	add_label(pattern, text->text, text->text + text->length);
	size_t length = pattern->length;
	// A real file keeps its directory, whose numbers are mostly versions.
	const char *slash = kl_is_generated_file(text->file, text->file_length)
				    ? NULL
				    : memrchr(text->file, '/', text->file_length);
	add_as_it_is(pattern, text->file, slash ? slash : text->file);
	add_without_numbers(pattern, slash ? slash : text->file, text->file + text->file_length);
	return (struct kl_name_text){ pattern->text, pattern->text + length, length,
				      pattern->length - length, text->line };
}

// Counts one more name with the pattern, and returns whether it is serial.
static bool count_member(enum kl_name_kind kind, const struct pattern *pattern)
{
	uint64_t hash = kl_hash_bytes(pattern->text, pattern->length, kind);
	_Atomic uint8_t *count = &member_counts[hash % KL_COUNT(member_counts)];
	return pattern->has_number && (*count >= NAMES_BEFORE_SERIAL || !++*count);
}

static void note_merging(enum kl_name_kind kind)
{
	bool is_region = kind == KL_NAME_REGION, is_counter = kind == KL_NAME_COUNTER;
	kl_session_note(is_region    ? KL_SOURCE_REGIONS
			: is_counter ? KL_SOURCE_COUNTERS
				     : KL_SOURCE_PYTHON,
			KL_STATUS_NOTE,
			is_region    ? "regions"
			: is_counter ? "counters"
				     : "generated code",
			" had too many names, so later ones are merged, with * for a number, or as "
			"(other); --all-calls keeps all names");
}

static uint32_t merge(enum kl_name_kind kind, const struct kl_name_text *pattern)
{
	static const char other[] = "(other)";
	note_merging(kind);
	uint32_t name = kl_name_find(kind, pattern);
	if (name)
		return name;
	if (name_counts[kind] >= MAX_OWN_NAMES + MAX_PATTERNS)
		return kl_name_of(kind, other, strlen(other));
	name_counts[kind]++;
	return kl_name_intern(kind, pattern);
}

uint32_t kl_name_add_or_merge(enum kl_name_kind kind, const struct kl_name_text *text,
			      bool *ret_is_merged)
{
	if (!kl_control || kl_control->settings.all_calls)
		return kl_name_intern(kind, text);
	struct pattern pattern;
	pattern.length = pattern.has_number = 0;
	struct kl_name_text merged = find_pattern(text, &pattern);
	// A counter is on no call path.
	bool is_serial = kind != KL_NAME_COUNTER && count_member(kind, &pattern);
	// A name without a number is its own pattern.
	if (name_counts[kind] >= MAX_OWN_NAMES + (pattern.has_number ? 0 : MAX_PATTERNS) ||
	    (is_serial && serial_path_count >= MAX_SERIAL_PATHS)) {
		if (ret_is_merged)
			*ret_is_merged = true;
		return merge(kind, &merged);
	}
	name_counts[kind]++;
	uint32_t name = kl_name_intern(kind, text);
	if (name && is_serial)
		kl_name_set_serial(name);
	return name;
}

void kl_merging_count_path(void)
{
	if (serial_path_count < MAX_SERIAL_PATHS)
		serial_path_count++;
}
