// Escaping, shortening and numbers. iconv, SQLite's JSON parser and the shell read the results.
#include <iconv.h>
#include <math.h>

#include "base/text.h"
#include "database.h"

#define assert_gives(expected, function, ...)                                                      \
	do {                                                                                       \
		KL_SCOPED(kl_buffer) struct kl_buffer given_ = { 0 };                              \
		function(&given_, __VA_ARGS__);                                                    \
		assert_string_equal(kl_buffer_text(&given_), expected);                            \
	} while (0)

// A string literal and its length.
#define BYTES(literal) literal, sizeof(literal) - 1

static const char *const valid_pieces[] = {
	"a",
	"kernel",
	"void ",
	"::",
	"<",
	">",
	"(",
	")",
	",",
	" ",
	"\"",
	"\\",
	"'",
	"$x",
	"*",
	"`",
	"\n",
	"\t",
	"\x1b",
	"\x7f",
	"\xc2\x9b",
	"é",
	"日",
	"😀",
	"e\xcc\x81",
	"\xe2\x80\xa8",
	"(anonymous namespace)::",
};

static void add_random_text(struct kl_buffer *text, uint64_t *seed, bool is_valid)
{
	kl_buffer_add_text(text, "");
	for (size_t count = random_below(seed, 40); count; count--)
		if (is_valid || random_below(seed, 5))
			kl_buffer_add_text(
				text, valid_pieces[random_below(seed, KL_COUNT(valid_pieces))]);
		else
			kl_buffer_add_byte(text, (int)random_below(seed, 256));
}

static void assert_valid(const struct kl_buffer *text, uint32_t least_code)
{
	for (size_t at = 0; at < text->count;) {
		uint32_t code = 0;
		size_t size = kl_utf8_decode(text->items + at, text->count - at, &code);
		assert_true(size && code >= least_code);
		at += size;
	}
}

static void decoding_agrees_with_iconv(KL_UNUSED void **state)
{
	static const char tails[] = "\x00\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xff";
	iconv_t converter = iconv_open("UTF-32LE", "UTF-8");
	// Every first byte, before every choice of three from `tails`, cut to every length.
	for (size_t n = 0; n < 256 * 4000; n++) {
		char bytes[] = { (char)(n / 4000), tails[n % 10], tails[n / 10 % 10],
				 tails[n / 100 % 10] };
		uint32_t expected = 0, code = 0;
		char *in = bytes, *out = (char *)&expected;
		size_t length = 1 + n / 1000 % 4, left = length, room = sizeof(expected);
		iconv(converter, &in, &left, &out, &room);
		assert_int_equal(kl_utf8_decode(bytes, length, &code), length - left);
		assert_int_equal(code, expected);
	}
	iconv_close(converter);
}

static void each_escaping_by_example(KL_UNUSED void **state)
{
	assert_gives("é\\x00\n\\xff\\xe6\\x97", kl_text_add_valid, BYTES("é\0\n\xff\xe6\x97"));
	assert_gives("\\x1b[2J\\n\\t\\x7f\\u009b\\u2028\"é", kl_text_add_printable,
		     BYTES("\x1b[2J\n\t\x7f\xc2\x9b\xe2\x80\xa8\"é"));
	assert_gives("\"\\\"\\\\\\n\\u0000é\\\\xff\"", kl_text_add_json, BYTES("\"\\\n\0é\xff"));
	assert_gives("--out=a/b.rpd", kl_text_add_shell, "--out=a/b.rpd");
	assert_gives("''", kl_text_add_shell, "");
	assert_gives("'it'\\''s'", kl_text_add_shell, "it's");
}

static void any_bytes_become_valid_and_printable(KL_UNUSED void **state)
{
	for (uint64_t round = 0; round < 5000; round++) {
		KL_SCOPED(kl_buffer) struct kl_buffer text = { 0 }, valid = { 0 }, shown = { 0 };
		add_random_text(&text, &(uint64_t){ round }, round % 2);
		kl_text_add_valid(&valid, text.items, text.count);
		kl_text_add_printable(&shown, text.items, text.count);
		assert_valid(&valid, 1);
		assert_valid(&shown, ' ');
		if (round % 2)
			assert_string_equal(kl_buffer_text(&valid), kl_buffer_text(&text));
		assert_gives(kl_buffer_text(&shown), kl_text_add_printable, shown.items,
			     shown.count);
	}
}

static void json_reads_back(KL_UNUSED void **state)
{
	KL_SCOPED(sqlite3_close) sqlite3 *db = open_database(":memory:");
	KL_SCOPED(sqlite3_finalize)
	sqlite3_stmt *parse = prepare(db, "SELECT json_extract(?, '$')");
	for (uint64_t round = 0; round < 5000; round++) {
		KL_SCOPED(kl_buffer) struct kl_buffer text = { 0 }, valid = { 0 }, json = { 0 };
		add_random_text(&text, &(uint64_t){ round }, false);
		// SQLite ends a string at a NUL.
		size_t length = strlen(kl_buffer_text(&text));
		kl_text_add_valid(&valid, text.items, length);
		kl_text_add_json(&json, text.items, length);
		sqlite3_reset(parse);
		sqlite3_bind_text(parse, 1, kl_buffer_text(&json), -1, SQLITE_STATIC);
		assert_int_equal(sqlite3_step(parse), SQLITE_ROW);
		assert_string_equal((char *)sqlite3_column_text(parse, 0), kl_buffer_text(&valid));
	}
}

static void shell_words_read_back(KL_UNUSED void **state)
{
	KL_SCOPED(kl_buffer) struct kl_buffer script = { 0 }, expected = { 0 };
	kl_buffer_add_text(&script, "printf '[%s]' >words");
	for (uint64_t round = 0; round < 300; round++) {
		KL_SCOPED(kl_buffer) struct kl_buffer word = { 0 };
		add_random_text(&word, &(uint64_t){ round }, false);
		// Short words are the ones that may go without quotes.
		word.count = KL_MIN(word.count, round % 2 ? 1 : word.count);
		kl_buffer_add_byte(&script, ' ');
		kl_text_add_shell(&script, kl_buffer_text(&word));
		kl_buffer_printf(&expected, "[%s]", kl_buffer_text(&word));
	}
	assert_int_equal(system(kl_buffer_text(&script)), 0);

	KL_SCOPED(free) char *words = malloc(expected.count);
	KL_SCOPED(close) int fd = open("words", O_RDONLY | O_CLOEXEC);
	assert_int_equal(file_bytes("words"), expected.count);
	assert_true(kl_read_all(fd, words, expected.count, 0));
	assert_memory_equal(words, expected.items, expected.count);
}

static void reals_read_back(KL_UNUSED void **state)
{
	assert_gives("0.1", kl_text_add_real, 0.1);
	assert_gives("-3.0", kl_text_add_real, -3);
	assert_gives("0.30000000000000004", kl_text_add_real, 0.1 + 0.2);
	assert_gives("1e+100", kl_text_add_real, 1e100);
	uint64_t seed = 1;
	for (size_t round = 0; round < 10000; round++) {
		KL_SCOPED(kl_buffer) struct kl_buffer text = { 0 };
		struct kl_value value = { .integer = (int64_t)random_word(&seed) };
		if (!isfinite(value.real))
			continue;
		kl_text_add_real(&text, value.real);
		assert_true(strtod(kl_buffer_text(&text), NULL) == value.real);
	}
}

static void amounts_round_into_the_next_unit(KL_UNUSED void **state)
{
	static const struct {
		int64_t amount;
		const char *duration, *size, *count;
	} cases[] = {
		{ 0, "0 ns", "0 B", "0" },
		{ 999, "999 ns", "999 B", "999" },
		{ 1000, "1.00 us", "1.00 kB", "1,000" },
		{ 9996, "10.0 us", "10.0 kB", "9,996" },
		{ 99960, "100 us", "100 kB", "99,960" },
		{ 999499, "999 us", "999 kB", "999,499" },
		{ 999500, "1.00 ms", "1.00 MB", "999,500" },
		{ -125000, "-125 us", "-125 kB", "-125,000" },
		{ 3600000000000, "3600 s", "3600 GB", "3,600,000,000,000" },
		{ INT64_MIN, "-9223372037 s", "-9223372037 GB", "-9,223,372,036,854,775,808" },
	};
	for (size_t i = 0; i < KL_COUNT(cases); i++) {
		assert_gives(cases[i].duration, kl_text_add_duration, cases[i].amount);
		assert_gives(cases[i].size, kl_text_add_size, cases[i].amount);
		assert_gives(cases[i].count, kl_text_add_count, cases[i].amount);
	}
}

static void width_counts_terminal_columns(KL_UNUSED void **state)
{
	assert_int_equal(kl_text_width(BYTES("")), 0);
	assert_int_equal(kl_text_width(BYTES("naïve")), 5);
	assert_int_equal(kl_text_width(BYTES("日本")), 4);
	assert_int_equal(kl_text_width(BYTES("e\xcc\x81")), 1);
}

static void names_lose_their_least_useful_parts_first(KL_UNUSED void **state)
{
	static const char name[] = "void at::native::add<4, c10::Op<float>>(int, char (*)[2])";
	assert_gives(name, kl_text_add_shortened, BYTES(name), strlen(name));
	assert_gives("at::native::add<4, c10::Op<float>>", kl_text_add_shortened, BYTES(name), 40);
	assert_gives("add<4, Op<float>>", kl_text_add_shortened, BYTES(name), 20);
	assert_gives("add<4, Op<>>", kl_text_add_shortened, BYTES(name), 14);
	assert_gives("abcdef...xyz", kl_text_add_shortened, BYTES("abcdefghijklmnopqrstuvwxyz"),
		     12);
}

static void any_name_fits_any_width(KL_UNUSED void **state)
{
	for (uint64_t round = 0; round < 10000; round++) {
		KL_SCOPED(kl_buffer) struct kl_buffer name = { 0 }, whole = { 0 }, cut = { 0 };
		size_t width = round % 80;
		add_random_text(&name, &(uint64_t){ round }, false);
		kl_text_add_printable(&whole, name.items, name.count);
		kl_text_add_shortened(&cut, name.items, name.count, width);
		assert_valid(&cut, ' ');
		assert_in_range(kl_text_width(cut.items, cut.count), 0, width);
		if (kl_text_width(whole.items, whole.count) <= width)
			assert_string_equal(kl_buffer_text(&cut), kl_buffer_text(&whole));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(decoding_agrees_with_iconv),
		cmocka_unit_test(each_escaping_by_example),
		cmocka_unit_test(any_bytes_become_valid_and_printable),
		cmocka_unit_test(json_reads_back),
		scratch_test(shell_words_read_back),
		cmocka_unit_test(reals_read_back),
		cmocka_unit_test(amounts_round_into_the_next_unit),
		cmocka_unit_test(width_counts_terminal_columns),
		cmocka_unit_test(names_lose_their_least_useful_parts_first),
		cmocka_unit_test(any_name_fits_any_width),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
