// A sink that prints rows on standard output as text, CSV or JSON. CSV and JSON are streamed.
#ifndef KL_CLI_PRINTER_H
#define KL_CLI_PRINTER_H

#include "cli/command.h"
#include "cli/grid.h"

// --format and --limit.
extern const struct kl_option kl_printer_options[];

struct kl_printer {
	struct kl_sink sink;
	const struct kl_row_format *format;
	size_t limit;
	const struct kl_column *columns;
	size_t rows;
	struct kl_screen screen;
	struct kl_grid grid;
	struct kl_buffer scratch;
};

// Reads the options. The caller deinitialises the printer, after a failure too.
struct kl_error *kl_printer_init(struct kl_printer *printer, const struct kl_arguments *arguments);

// Rows are added between these two. `columns` is borrowed; `layout` is as for kl_grid_init.
struct kl_error *kl_printer_start(struct kl_printer *printer, const struct kl_column *columns,
				  const char *layout);
struct kl_error *kl_printer_finish(struct kl_printer *printer);

void kl_printer_cleanup(struct kl_printer *printer);

#endif
