// A roofline as SVG. Each level has a colour and a shape, for its slope and for its points.
#include "export/roofline_svg.h"

#include <math.h>

#include "base/text.h"

enum {
	WIDTH = 1000,
	LEFT = 80,
	RIGHT = 800,
	TOP = 70,
	BOTTOM = 530,
	LINE = 18,
};

// Okabe and Ito's colours, which most people can tell apart.
static const struct look {
	const char *colour, *shape;
} looks[] = {
	{ "#d55e00", "m-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0" },
	{ "#0072b2", "m-4-4h8v8h-8z" },
	{ "#009e73", "m0-5l5 9h-10z" },
	{ "#cc79a7", "m0-6l5 6l-5 6l-5-6z" },
	{ "#e69f00", "m0 5l5-9h-10z" },
};

struct picture {
	struct kl_buffer *out;
	const struct kl_roofline *roofline;
	struct kl_roof_axes axes;
	double legend_y, name_x; // Where the next ceiling is named.
};

static double x_of(const struct picture *picture, double intensity)
{
	const struct kl_roof_axes *axes = &picture->axes;
	return LEFT + (log10(intensity) - axes->left) / (axes->right - axes->left) * (RIGHT - LEFT);
}

static double y_of(const struct picture *picture, double rate)
{
	const struct kl_roof_axes *axes = &picture->axes;
	return BOTTOM - (log10(rate) - axes->bottom) / (axes->top - axes->bottom) * (BOTTOM - TOP);
}

static void add_text(const struct picture *picture, const char *text, size_t width)
{
	kl_text_add_xml(picture->out, text, strlen(text), width);
}

static void add_axes(const struct picture *picture)
{
	struct kl_buffer *out = picture->out;
	for (int power = picture->axes.left; power <= picture->axes.right; power++) {
		double x = x_of(picture, pow(10, power));
		kl_buffer_printf(
			out,
			"<path d=\"M%.1f %dV%d\" stroke=\"#e3e3e3\"/><text x=\"%.1f\" y=\"%d\" "
			"text-anchor=\"middle\">",
			x, TOP, BOTTOM, x, BOTTOM + LINE);
		kl_text_add_rounded(out, pow(10, power));
		kl_buffer_add_text(out, "</text>\n");
	}
	for (int power = picture->axes.bottom; power <= picture->axes.top; power++) {
		double y = y_of(picture, pow(10, power));
		kl_buffer_printf(
			out,
			"<path d=\"M%d %.1fH%d\" stroke=\"#e3e3e3\"/><text x=\"%d\" y=\"%.1f\" "
			"text-anchor=\"end\">",
			LEFT, y, RIGHT, LEFT - 6, y + 4);
		kl_text_add_rounded(out, pow(10, power));
		kl_buffer_add_text(out, "</text>\n");
	}
	kl_buffer_printf(out,
			 "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">FLOP/byte</text>\n"
			 "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">GFLOP/s</text>\n",
			 (LEFT + RIGHT) / 2, BOTTOM + 2 * LINE, LEFT - 6, TOP - 14);
}

static void add_roof(struct picture *picture, const struct kl_ceiling *roof, const char *colour)
{
	double least = pow(10, picture->axes.left), most = pow(10, picture->axes.right),
	       other = kl_roofline_highest(picture->roofline, !roof->is_traffic);
	if (roof->is_traffic) {
		least = fmax(least, pow(10, picture->axes.bottom) / roof->rate);
		most = fmin(most, fmin(other, pow(10, picture->axes.top)) / roof->rate);
	} else {
		least = fmax(least, roof->rate / other);
	}
	if (isnan(roof->rate) || least > most)
		return;
	if (!roof->is_traffic) {
		kl_buffer_printf(
			picture->out,
			"<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"end\" font-size=\"11\">",
			picture->name_x, y_of(picture, roof->rate) - 7);
		add_text(picture, roof->name, 12);
		kl_buffer_add_text(picture->out, "</text>\n");
		picture->name_x -= 8 * (double)strlen(roof->name) + 8;
	}
	kl_buffer_printf(
		picture->out,
		"<path class=\"roof\" d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\" "
		"stroke-width=\"2\"%s/>\n",
		x_of(picture, least), y_of(picture, roof->rate * (roof->is_traffic ? least : 1)),
		x_of(picture, most), y_of(picture, roof->rate * (roof->is_traffic ? most : 1)),
		colour, strcmp(roof->origin, "theoretical") ? "" : " stroke-dasharray=\"6 4\"");
}

static void add_legend(struct picture *picture, const struct kl_ceiling *roof,
		       const struct look *look)
{
	struct kl_buffer *out = picture->out;
	double y = picture->legend_y;
	picture->legend_y += 2 * LINE - 2;
	kl_buffer_printf(out, "<path d=\"M%d %.1f%s\" fill=\"%s\"/><text x=\"%d\" y=\"%.1f\">",
			 RIGHT + 22, y - 4, look->shape, look->colour, RIGHT + 36, y);
	add_text(picture, roof->name, 12);
	if (!isnan(roof->rate)) {
		kl_buffer_add_byte(out, ' ');
		kl_text_add_rounded(out, roof->rate);
		kl_buffer_add_text(out, roof->is_traffic ? " GB/s" : " G/s");
	}
	kl_buffer_printf(
		out, "</text><text x=\"%d\" y=\"%.1f\" fill=\"#666\" font-size=\"11\">%s</text>\n",
		RIGHT + 36, y + 13, roof->origin);
}

// A point's number goes below those of the earlier points near it.
static size_t count_neighbours(const struct picture *picture, const struct kl_ceiling *level,
			       size_t index)
{
	const struct kl_roofline *roofline = picture->roofline;
	const struct kl_roof_point *point = &roofline->points.items[index];
	size_t count = 0;
	for (const struct kl_roof_point *other = roofline->points.items; other < point; other++)
		count += fabs(x_of(picture, kl_roofline_intensity(roofline, other, level)) -
			      x_of(picture, kl_roofline_intensity(roofline, point, level))) < 14 &&
			 fabs(y_of(picture, other->rate) - y_of(picture, point->rate)) < 11;
	return count;
}

static void add_points(const struct picture *picture, const struct kl_ceiling *level,
		       const struct look *look)
{
	const struct kl_roofline *roofline = picture->roofline;
	struct kl_buffer *out = picture->out;
	for (size_t i = roofline->points.count; i--;) {
		const struct kl_roof_point *point = &roofline->points.items[i];
		double intensity = kl_roofline_intensity(roofline, point, level),
		       x = x_of(picture, intensity), y = y_of(picture, point->rate);
		if (!(x >= LEFT && x <= RIGHT && y >= TOP && y <= BOTTOM))
			continue;
		kl_buffer_add_text(out, "<g class=\"point\"><title>");
		add_text(picture, point->name, 400);
		kl_buffer_printf(out, ": %.4g GFLOP/s at %.4g FLOP/byte of ", point->rate,
				 intensity);
		add_text(picture, level->name, 24);
		kl_buffer_printf(out,
				 "</title><path d=\"M%.1f %.1f%s\" fill=\"%s\" stroke=\"%s\" "
				 "stroke-width=\"1.5\"/>",
				 x, y, look->shape, roofline->is_modelled ? "#fff" : look->colour,
				 look->colour);
		if (level == kl_roofline_slowest(roofline) && i < 20)
			kl_buffer_printf(
				out,
				"<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"middle\" "
				"font-size=\"11\">%zu</text>",
				x, y + 17 + 11 * (double)count_neighbours(picture, level, i), i);
		kl_buffer_add_text(out, "</g>\n");
	}
}

static void add_names(const struct picture *picture, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct kl_roof_point *point = &picture->roofline->points.items[i];
		size_t y = BOTTOM + (4 + i) * LINE;
		kl_buffer_printf(picture->out,
				 "<text x=\"%d\" y=\"%zu\" text-anchor=\"end\">%zu</text><text "
				 "x=\"%d\" y=\"%zu\">",
				 LEFT - 6, y, i, LEFT + 6, y);
		add_text(picture, point->name, 100);
		kl_buffer_add_text(picture->out, " <tspan fill=\"#666\">");
		kl_text_add_duration(picture->out, llround(fmin(point->time_ns, 0x1p62)));
		kl_buffer_printf(picture->out, "%s</tspan></text>\n",
				 point->rate > 0    ? ""
				 : point->rate == 0 ? ", with no FLOPs"
						    : ", with its FLOPs unavailable");
	}
}

void kl_roofline_add_svg(struct kl_buffer *out, const struct kl_roofline *roofline)
{
	struct picture picture = { out, roofline, kl_roofline_axes(roofline), TOP + 10, RIGHT };
	size_t named = KL_MIN(roofline->points.count, 20), height = BOTTOM + (4 + named) * LINE,
	       levels = 0;
	kl_buffer_printf(out,
			 "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
			 "viewBox=\"0 0 %d "
			 "%zu\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#222\">\n<rect "
			 "width=\"100%%\" "
			 "height=\"100%%\" fill=\"#fff\"/>\n<text x=\"%d\" y=\"28\" "
			 "font-size=\"18\">Roofline%s",
			 WIDTH, height, WIDTH, height, LEFT, *roofline->device ? " of " : "");
	add_text(&picture, roofline->device, 80);
	kl_buffer_printf(out, "</text>\n<text x=\"%d\" y=\"48\" fill=\"#666\">%s</text>\n",
			 LEFT + 6,
			 roofline->is_modelled
				 ? "The points are modelled, from declared work or shapes; only "
				   "their times are measured."
				 : "");
	add_axes(&picture);
	const struct look *chosen[KL_MAX_CEILINGS];
	for (size_t i = 0; i < roofline->ceiling_count; i++) {
		static const struct look level_roof = { "#444", "m-6-1h12v2h-12z" };
		const struct kl_ceiling *roof = &roofline->ceilings[i];
		chosen[i] = roof->is_traffic ? &looks[levels++ % KL_COUNT(looks)] : &level_roof;
		if (!roof->is_shown)
			continue;
		add_roof(&picture, roof, chosen[i]->colour);
		add_legend(&picture, roof, chosen[i]);
	}
	for (size_t i = roofline->ceiling_count; i--;)
		if (roofline->ceilings[i].is_shown && roofline->ceilings[i].is_traffic)
			add_points(&picture, &roofline->ceilings[i], chosen[i]);
	add_names(&picture, named);
	kl_buffer_add_text(out, "</svg>\n");
}
