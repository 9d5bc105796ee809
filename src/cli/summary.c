// The summary is a headline, the first rows of several tables, warnings, and a hint. The tables
// share the lines that the rest leaves.
#include "cli/summary.h"

#include "analyze/analysis.h"
#include "cli/grid.h"
#include "cli/notes.h"
#include "import/import.h"

enum {
	MAX_LINES = 40,
	DEFAULT_WIDTH = 100,
	LINES_AROUND_ROWS = 2, // A blank one, and the headings.
};

static const struct section {
	const char *title;
	const struct kl_analysis *analysis;
	const char *layout;
	size_t max_rows;
	size_t share;  // The rows that it gets each time that lines are dealt out.
	bool is_minor; // It is left out if the others leave no room.
} sections[] = {
	{ "Samples", &kl_analysis_samples, "name self_ns percent total_ns file", 12, 3 },
	{ "Functions", &kl_analysis_functions, "name self_ns total_ns calls file", 12, 2 },
	{ "Regions", &kl_analysis_regions, "name total_ns self_ns gpu_ns calls", 8, 2 },
	{ "Events", &kl_analysis_events, "region event count count_per_call status", 6, 1 },
	{ "Runtime calls", &kl_analysis_calls, "name total_ns mean_ns calls", 4, 1, true },
	{ "Kernels", &kl_analysis_kernels, "name total_ns mean_ns calls percent", 12, 2 },
	{ "Copies", &kl_analysis_copies, "name total_ns bytes bytes_per_s calls", 4, 1 },
	{ "Launch sites", &kl_analysis_sites, "kernel gpu_ns calls function file", 5, 1 },
	{ "Launched from", &kl_analysis_launches, "path gpu_ns percent", 5, 1, true },
	{ "Peak memory", &kl_analysis_memory, "path device peak_bytes", 2, 1, true },
	{ "Devices", &kl_analysis_gpu, "device busy_ns idle_ns percent name", 8, 1 },
};

struct summary {
	struct kl_trace *trace;
	struct kl_screen screen;
	struct kl_screen closing; // What follows the tables.
	struct kl_grid grids[KL_COUNT(sections)];
	size_t shown[KL_COUNT(sections)];
};

static void summary_cleanup(struct summary *summary)
{
	kl_trace_close(summary->trace);
	kl_screen_cleanup(&summary->screen);
	kl_screen_cleanup(&summary->closing);
	for (size_t i = 0; i < KL_COUNT(sections); i++)
		kl_grid_deinit(&summary->grids[i]);
}

// Sets *ret_first to the name of the first table that has rows, or leaves it.
static struct kl_error *fill_sections(struct summary *summary, const char **ret_first)
{
	for (size_t i = KL_COUNT(sections); i--;) {
		const struct kl_analysis *analysis = sections[i].analysis;
		struct kl_grid *grid = &summary->grids[i];
		KL_TRY(kl_grid_init(grid, analysis->columns, sections[i].layout,
				    sections[i].max_rows));
		KL_TRY(kl_analysis_run(analysis, summary->trace, &grid->sink));
		if (grid->rows)
			*ret_first = analysis->name;
	}
	return NULL;
}

static size_t count_lines(const struct kl_screen *screen)
{
	size_t lines = 0;
	kl_vec_each (byte, &screen->text)
		lines += *byte == '\n';
	return lines;
}

static void deal_lines(struct summary *summary)
{
	size_t used = count_lines(&summary->screen) + count_lines(&summary->closing);
	for (int is_minor = 0; is_minor <= 1; is_minor++)
		for (size_t i = 0; i < KL_COUNT(sections); i++)
			if (summary->grids[i].rows && sections[i].is_minor == is_minor &&
			    used + LINES_AROUND_ROWS < MAX_LINES) {
				summary->shown[i] = 1;
				used += LINES_AROUND_ROWS + 1;
			}
	for (size_t round = 1; round < MAX_LINES; round++)
		for (size_t i = 0; i < KL_COUNT(sections); i++) {
			if (!summary->shown[i])
				continue;
			size_t wanted = KL_MIN(summary->grids[i].rows, sections[i].max_rows);
			wanted = KL_MIN(wanted, round * sections[i].share);
			for (; summary->shown[i] < wanted && used < MAX_LINES; used++)
				summary->shown[i]++;
		}
}

static struct kl_error *print_section(struct summary *summary, size_t index)
{
	struct kl_grid *grid = &summary->grids[index];
	size_t shown = summary->shown[index];
	KL_SCOPED(kl_buffer) struct kl_buffer title = { 0 };
	kl_buffer_add_text(&title, sections[index].title);
	if (shown < grid->rows)
		kl_buffer_printf(&title, " (%zu of %zu)", shown, grid->rows);
	if (title.failed)
		return kl_error_nomem();
	kl_buffer_add_byte(&summary->screen.text, '\n');
	return kl_grid_print(grid, &summary->screen, kl_buffer_text(&title), shown);
}

struct kl_error *kl_summary_print(const char *trace_path, const struct kl_choice *choice, FILE *out)
{
	KL_SCOPED(summary) struct summary summary = { 0 };
	kl_screen_init(&summary.screen, out);
	if (summary.screen.width == SIZE_MAX)
		summary.screen.width = DEFAULT_WIDTH;
	summary.closing = summary.screen;

	const char *first_table = NULL;
	KL_TRY(kl_import_open(trace_path, KL_NEEDS_TOTALS, choice, &summary.trace));
	KL_TRY(fill_sections(&summary, &first_table));
	KL_TRY(kl_notes_add_headline(&summary.screen, summary.trace));
	KL_TRY(kl_notes_add_closing(&summary.closing, summary.trace, first_table));

	deal_lines(&summary);
	for (size_t i = 0; i < KL_COUNT(sections); i++)
		if (summary.shown[i])
			KL_TRY(print_section(&summary, i));
	KL_TRY(kl_screen_flush(&summary.screen));
	return kl_screen_flush(&summary.closing);
}
