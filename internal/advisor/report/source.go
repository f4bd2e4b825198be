package report

import (
	"slices"
	"sort"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sibyldb/sibyl/internal/advisor/design"
	"github.com/sibyldb/sibyl/internal/advisor/printable"
	"github.com/sibyldb/sibyl/internal/script"
)

// position is a place in a file. Both count from 1, and columns are UTF-16 code units, as in SARIF and editors.
type position struct{ line, column int }

// fileIndex turns offsets into positions in logarithmic time, however long the lines are.
type fileIndex struct {
	lineStarts []int
	wide       []wideRune
}

// wideRune is a character of several bytes. Surplus is how far bytes have outrun code units by its end.
type wideRune struct{ end, surplus int }

func indexFile(text string) *fileIndex {
	index := &fileIndex{lineStarts: []int{0}, wide: []wideRune{{}}}
	surplus := 0
	for offset, r := range text {
		if r == '\n' {
			index.lineStarts = append(index.lineStarts, offset+1)
		} else if r >= utf8.RuneSelf {
			_, size := utf8.DecodeRuneInString(text[offset:])
			surplus += size - utf16.RuneLen(r)
			index.wide = append(index.wide, wideRune{offset + size, surplus})
		}
	}
	return index
}

func (x *fileIndex) position(offset int) position {
	line, _ := slices.BinarySearch(x.lineStarts, offset+1)
	return position{line, x.units(offset) - x.units(x.lineStarts[line-1]) + 1}
}

func (x *fileIndex) units(offset int) int {
	after := sort.Search(len(x.wide), func(i int) bool { return x.wide[i].end > offset })
	return offset - x.wide[after-1].surplus
}

// locator indexes each file when it is first asked about.
type locator map[*script.File]*fileIndex

func (l locator) locate(source design.Source) (start, end position) {
	index := l[source.File]
	if index == nil {
		index = indexFile(source.File.Text)
		l[source.File] = index
	}
	return index.position(source.Start), index.position(source.End)
}

// excerpt is the first line of a source, printable, in three parts.
type excerpt struct{ Before, Marked, After string }

// excerptOf clips the line around the source, to about width columns.
func excerptOf(source design.Source, width int) excerpt {
	text, reach := source.File.Text, (width+1)*utf8.UTFMax
	before := text[max(0, source.Start-reach):source.Start]
	before = before[strings.LastIndexByte(before, '\n')+1:]
	rest, _, _ := strings.Cut(text[source.Start:min(len(text), source.Start+reach)], "\n")
	split := min(len(rest), source.End-source.Start)

	e := excerpt{
		Before: strings.TrimLeft(printable.Line(before), " "),
		Marked: printable.Line(rest[:split]),
		After:  strings.TrimRight(printable.Line(rest[split:]), " "),
	}
	e.Before = printable.ClipStart(e.Before, max(width/3, width-printable.Width(e.Marked+e.After)))
	room := width - printable.Width(e.Before)
	if printable.Width(e.Marked) >= room {
		e.Marked, e.After = printable.Clip(e.Marked+e.After, room), ""
	}
	e.After = printable.Clip(e.After, room-printable.Width(e.Marked))
	return e
}
