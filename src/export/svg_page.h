// The style sheet and the script of a flame graph, and the measures that they share with it.
#ifndef KL_EXPORT_SVG_PAGE_H
#define KL_EXPORT_SVG_PAGE_H

// In pixels.
#define KL_SVG_WIDTH 1200
#define KL_SVG_MARGIN 12
#define KL_SVG_PADDING 4   // Between the edge of a frame and its label.
#define KL_SVG_COLUMN 7.25 // A character of a label.

// The fewest columns that are worth a label.
#define KL_SVG_MIN_COLUMNS 5

extern const char kl_svg_style[], kl_svg_script[];

#endif
