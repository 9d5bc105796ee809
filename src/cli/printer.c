#include "cli/printer.h"

#include <ctype.h>
#include <math.h>

#include "base/text.h"
#include "cli/cell.h"

const struct kl_option kl_printer_options[] = {
	{ "format", 'f', "FORMAT", "text (the default), csv or json" },
	{ "limit", 'n', "N", "Show only the first N rows of text" },
	{ 0 },
};

struct kl_row_format {
	const char *name;
	struct kl_error *(*start)(struct kl_printer *printer, const char *layout);
	struct kl_error *(*add)(struct kl_printer *printer, const struct kl_value *row);
	struct kl_error *(*finish)(struct kl_printer *printer);
};

static struct kl_error *start_text(struct kl_printer *printer, const char *layout)
{
	return kl_grid_init(&printer->grid, printer->columns, layout, printer->limit);
}

static struct kl_error *add_text(struct kl_printer *printer, const struct kl_value *row)
{
	return printer->grid.sink.add(&printer->grid.sink, row);
}

static struct kl_error *finish_text(struct kl_printer *printer)
{
	size_t shown = KL_MIN(printer->rows, printer->limit);
	KL_TRY(kl_grid_print(&printer->grid, &printer->screen, NULL, shown));
	if (shown < printer->rows)
		kl_buffer_printf(&printer->screen.text, "(%zu more)\n", printer->rows - shown);
	return NULL;
}

static void add_csv_field(struct kl_printer *printer, struct kl_value value, bool is_last)
{
	struct kl_buffer *out = &printer->screen.text, *field = &printer->scratch;
	field->count = 0;
	kl_cell_add_exact(field, &value);
	if (value.type == KL_TYPE_TEXT && value.length) {
		// A spreadsheet would run such a text as a formula.
		if (*value.bytes && strchr("=+-@\t\r", *value.bytes))
			kl_buffer_add_byte(field, '\'');
		kl_text_add_valid(field, value.bytes, value.length);
	}
	const char *text = kl_buffer_text(field);
	// Readers skip an empty line.
	bool is_empty_line = !*text && !printer->columns[1].name;
	if (is_empty_line || strpbrk(text, "\",\r\n")) {
		kl_buffer_add_byte(out, '"');
		for (; *text; text++)
			kl_buffer_repeat(out, *text, *text == '"' ? 2 : 1);
		kl_buffer_add_byte(out, '"');
	} else {
		kl_buffer_add_text(out, text);
	}
	kl_buffer_add_byte(out, is_last ? '\n' : ',');
	out->failed |= field->failed;
}

static struct kl_error *start_csv(struct kl_printer *printer, const char *layout KL_UNUSED)
{
	for (const struct kl_column *column = printer->columns; column->name; column++)
		add_csv_field(printer, kl_text(column->name), !column[1].name);
	return NULL;
}

static struct kl_error *add_csv(struct kl_printer *printer, const struct kl_value *row)
{
	for (const struct kl_column *column = printer->columns; column->name; column++)
		add_csv_field(printer, *row++, !column[1].name);
	return NULL;
}

static void add_json_value(struct kl_buffer *out, const struct kl_value *value)
{
	if (value->type == KL_TYPE_TEXT) {
		kl_text_add_json(out, value->bytes, value->length);
	} else if (value->type == KL_TYPE_NULL ||
		   (value->type == KL_TYPE_REAL && !isfinite(value->real))) {
		kl_buffer_add_text(out, "null");
	} else {
		const char *quote = value->type == KL_TYPE_BLOB ? "\"" : "";
		kl_buffer_add_text(out, quote);
		kl_cell_add_exact(out, value);
		kl_buffer_add_text(out, quote);
	}
}

static struct kl_error *add_json(struct kl_printer *printer, const struct kl_value *row)
{
	struct kl_buffer *out = &printer->screen.text;
	kl_buffer_add_text(out, printer->rows ? ",\n{" : "[\n{");
	for (const struct kl_column *column = printer->columns; column->name; column++) {
		kl_text_add_json(out, column->name, strlen(column->name));
		kl_buffer_add_text(out, ": ");
		add_json_value(out, row++);
		kl_buffer_add_text(out, column[1].name ? ", " : "}");
	}
	return NULL;
}

static struct kl_error *finish_json(struct kl_printer *printer)
{
	kl_buffer_add_text(&printer->screen.text, printer->rows ? "\n]\n" : "[]\n");
	return NULL;
}

static const struct kl_row_format formats[] = {
	{ .name = "text", .start = start_text, .add = add_text, .finish = finish_text },
	{ .name = "csv", .start = start_csv, .add = add_csv },
	{ .name = "json", .add = add_json, .finish = finish_json },
};

static struct kl_error *add_row(struct kl_sink *sink, const struct kl_value *row)
{
	struct kl_printer *printer = (struct kl_printer *)sink;
	KL_TRY(printer->format->add(printer, row));
	printer->rows++;
	return kl_screen_drain(&printer->screen);
}

static struct kl_error *read_limit(struct kl_printer *printer, const char *limit)
{
	char *rest;
	printer->limit = strtoull(limit, &rest, 10);
	if (!isdigit((unsigned char)*limit) || *rest)
		return kl_error_new(KL_ERR_USAGE, "--limit is '%s'; give a number of rows", limit);
	if (printer->format->add != add_text)
		return kl_error_new(KL_ERR_USAGE, "%s is never cut short; leave out --limit",
				    printer->format->name);
	return NULL;
}

struct kl_error *kl_printer_init(struct kl_printer *printer, const struct kl_arguments *arguments)
{
	*printer = (struct kl_printer){ .sink.add = add_row, .limit = SIZE_MAX };
	kl_screen_init(&printer->screen, stdout);
	const char *name = kl_arguments_value(arguments, "format", "text");
	for (size_t i = 0; i < KL_COUNT(formats); i++)
		if (!strcmp(name, formats[i].name))
			printer->format = &formats[i];
	if (!printer->format)
		return kl_error_new(KL_ERR_USAGE, "unknown format %s; choose from text, csv, json",
				    name);
	const char *limit = kl_arguments_value(arguments, "limit", NULL);
	return limit ? read_limit(printer, limit) : NULL;
}

struct kl_error *kl_printer_start(struct kl_printer *printer, const struct kl_column *columns,
				  const char *layout)
{
	printer->columns = columns;
	return printer->format->start ? printer->format->start(printer, layout) : NULL;
}

struct kl_error *kl_printer_finish(struct kl_printer *printer)
{
	if (printer->format->finish)
		KL_TRY(printer->format->finish(printer));
	return kl_screen_flush(&printer->screen);
}

void kl_printer_cleanup(struct kl_printer *printer)
{
	kl_screen_cleanup(&printer->screen);
	kl_grid_deinit(&printer->grid);
	kl_vec_deinit(&printer->scratch);
}
