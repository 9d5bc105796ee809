#include "import/csv.h"

enum {
	END = -1
};

static struct kl_error *peek(struct kl_csv *csv, int *ret)
{
	if (csv->at == csv->input->length && csv->at) {
		KL_TRY(kl_input_next(csv->input));
		csv->at = 0;
	}
	*ret = csv->at < csv->input->length ? (unsigned char)csv->input->bytes[csv->at] : END;
	return NULL;
}

// Sets *ret_end to what ended it: the separator, a line break or END.
static struct kl_error *read_cell(struct kl_csv *csv, int *ret_end)
{
	struct kl_buffer *text = &csv->text;
	size_t start = text->count;
	bool is_quoted = false, was_quoted = false;
	for (int c, next;;) {
		KL_TRY(peek(csv, &c));
		csv->at += c != END;
		KL_TRY(peek(csv, &next));
		csv->next_line += c == '\n' || (c == '\r' && next != '\n');
		if (text->count + csv->cells.count > KL_INPUT_MAX_TOKEN_BYTES ||
		    (c == END && is_quoted))
			return kl_error_new(KL_ERR_FORMAT,
					    c == END ? "a quotation on line %zu never ends"
						     : "line %zu is longer than 16 MiB",
					    csv->line);
		if (c == END || (!is_quoted && (c == csv->separator || c == '\n' || c == '\r'))) {
			*ret_end = c;
			break;
		}
		if (c == '"' && is_quoted && next == '"') {
			csv->at++;
		} else if (c == '"' && (is_quoted || (text->count == start && !was_quoted))) {
			is_quoted = !is_quoted;
			was_quoted = true;
			continue;
		} else if (c == ' ' && text->count == start) {
			continue;
		}
		kl_buffer_add_byte(text, c);
	}
	while (text->count > start && text->items[text->count - 1] == ' ')
		text->count--;
	kl_buffer_add_byte(text, 0);
	return text->failed || !kl_vec_push(&csv->cells, start) ? kl_error_nomem() : NULL;
}

struct kl_error *kl_csv_next(struct kl_csv *csv)
{
	int end = 0;
	do {
		csv->text.count = csv->cells.count = 0;
		if (end == END)
			return NULL;
		csv->line = csv->next_line + 1;
		do
			KL_TRY(read_cell(csv, &end));
		while (end == csv->separator);
	} while (csv->text.count == csv->cells.count);
	csv->is_ended = end != END;
	return NULL;
}

void kl_csv_cleanup(struct kl_csv *csv)
{
	kl_buffer_cleanup(&csv->text);
	kl_vec_deinit(&csv->cells);
}
