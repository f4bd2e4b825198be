package diagram

import (
	_ "embed" // For Style.
	"fmt"
	"math"
	"slices"

	"github.com/sibyldb/sibyl/internal/advisor/printable"
)

// Style is the CSS that figures need, for light and dark screens.
//
//go:embed style.css
var Style string

// Legend explains the notation.
const Legend = "K partition key · C↑ C↓ clustering column and its order · S static · ++ counter · IDX indexed · " +
	"[list] {set} <map> (tuple) *user type*"

const (
	margin        = 28
	figureGap     = 26
	headingHeight = 58
	// rowSlack is how much longer than the shortest a column may be and still come first, so that rows read left to right.
	rowSlack = 90
	// aspect is the ratio of width to height that a sheet aims for.
	aspect = 1.5
)

// SVG returns the whole diagram as one document. Keyspaces stand side by side where they fit.
func (d *Diagram) SVG() string {
	pitch := d.figureWidth + figureGap
	columns := d.columns()
	var p pen
	column, top, bottom, used := 0, margin, margin, 0
	for _, keyspace := range d.Keyspaces {
		span := min(columns, len(keyspace.Figures))
		if column+span > columns {
			column, top = 0, bottom+figureGap/2
		}
		p.y = top
		bottom = max(bottom, p.keyspace(keyspace, margin+column*pitch, span, pitch))
		column += span
		used = max(used, column)
	}
	width := 2*margin + used*pitch - figureGap
	p.y = bottom
	for _, line := range printable.Wrap(Legend, columnsIn(width-2*margin)) {
		p.text("note", margin, line)
		p.y += lineHeight
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" class="chebotko" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d">
<title>Chebotko diagram</title>
<style>
%s</style>
<rect class="paper" width="%[1]d" height="%[2]d"/>
%[4]s
</svg>
`, width, p.y+margin, Style, p.String())
}

func (d *Diagram) columns() int {
	const fewest = 3
	height := 0
	for _, keyspace := range d.Keyspaces {
		for _, figure := range keyspace.Figures {
			height += figure.height + figureGap
		}
	}
	return max(fewest, int(math.Round(math.Sqrt(aspect*float64(height)/float64(d.figureWidth+figureGap)))))
}

// keyspace draws a heading, then each figure in the column that is shortest so far. It returns the longest one's end.
func (p *pen) keyspace(k Keyspace, left, columns, pitch int) (bottom int) {
	width := columns*pitch - figureGap
	// The heading's font is a third larger.
	p.text("keyspace", left, printable.Clip(k.Name, columnsIn(width*3/4)))
	fmt.Fprintf(p, `<path class="link" d="M%d %dh%d"/>`, left, p.y+lineHeight+3, width)
	p.y += lineHeight + 7
	p.text("note", left, printable.Clip(k.Replication, columnsIn(width)))
	ends := slices.Repeat([]int{p.y - lineHeight - 7 + headingHeight}, columns)
	for _, figure := range k.Figures {
		reach := slices.Min(ends) + rowSlack
		column := slices.IndexFunc(ends, func(end int) bool { return end <= reach })
		fmt.Fprintf(p, "\n"+`<g transform="translate(%d %d)">%s</g>`, left+column*pitch, ends[column], figure.body)
		ends[column] += figure.height + figureGap
	}
	return slices.Max(ends)
}
