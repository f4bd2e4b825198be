package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sibyldb/sibyl/internal/advisor"
	"github.com/sibyldb/sibyl/internal/advisor/printable"
	"github.com/sibyldb/sibyl/internal/advisor/rules"
)

// TextOptions say how much a text report shows, and how.
type TextOptions struct {
	// All shows every finding and query in full, instead of grouping repeats.
	All    bool
	Colour bool
	// Width is the terminal's, or 0 if there is none.
	Width int
}

// The bounds that keep a large schema's report to a screen or two.
const (
	minWidth, maxWidth = 60, 120
	// fullGroups is how many groups are shown with their source and fix. Errors always are.
	fullGroups = 5
	// A group lists this many findings after its first with their messages, and the rest by name.
	listedErrors, listedWarnings = 10, 3
	maxFixLines                  = 24
	maxRoutes                    = 20
	maxProblems                  = 10
)

// A style is the parameters of an ANSI escape sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "1;31"
	green  style = "32"
	yellow style = "1;33"
	blue   style = "1;34"
)

func levelStyle(level rules.Level) style { return [...]style{blue, yellow, red}[level] }

type textWriter struct {
	TextOptions
	out *bufio.Writer
	// shortened is set once something is left out that All would show.
	shortened bool
}

// Text writes the review for a person at a terminal.
func Text(w io.Writer, result *advisor.Result, options TextOptions) error {
	t := textWriter{TextOptions: options, out: bufio.NewWriter(w)}
	t.Width = min(max(cmp.Or(t.Width, maxWidth), minWidth), maxWidth)
	t.paragraph("", bold, "Reviewed for "+engineTitle(result)+": "+scope(result)+".")
	t.problems(result.Problems)
	for i, group := range groupsOf(result.Findings) {
		t.group(group, t.All || i < fullGroups || group.Level == rules.Error)
	}
	t.routes(result.Routes)
	t.estimates(result.Estimates)
	t.gaps(gapsOf(result.Unchecked))
	t.totals(result)
	return t.out.Flush()
}

// paint is the only way in which text reaches the output, so that none of it can drive the terminal.
func (t *textWriter) paint(s style, text string) string {
	if text = printable.Line(text); !t.Colour || s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func (t *textWriter) line(painted ...string) {
	t.out.WriteString(strings.TrimRight(strings.Join(painted, ""), " "))
	t.out.WriteByte('\n')
}

// paragraph wraps text, and hangs it beside a label.
func (t *textWriter) paragraph(label string, s style, text string) {
	indent := printable.Width(label)
	for _, line := range printable.Wrap(text, t.Width-indent) {
		t.line(t.paint(faint, label), t.paint(s, printable.Clip(line, 2*maxWidth)))
		label = strings.Repeat(" ", indent)
	}
}

func (t *textWriter) heading(title string) {
	t.line()
	t.line(t.paint(bold, title))
}

// shown returns how many of n items to show.
func (t *textWriter) shown(n, limit int) int {
	if t.All || n <= limit {
		return n
	}
	t.shortened = true
	return limit
}

func (t *textWriter) more(indent string, n int, one, many string) {
	if n > 0 {
		t.line(indent, t.paint(faint, "… "+counted(n, "more "+one, "more "+many)))
	}
}

func (t *textWriter) problems(problems []string) {
	if len(problems) == 0 {
		return
	}
	t.heading("Could not be used")
	shown := t.shown(len(problems), maxProblems)
	for _, problem := range problems[:shown] {
		t.paragraph("  - ", plain, problem)
	}
	t.more("  ", len(problems)-shown, "problem", "problems")
}

func (t *textWriter) group(g group, full bool) {
	title := g.Level.String() + " " + g.Rule.Name
	if len(g.Findings) > 1 {
		title += " (" + humanize.Comma(int64(len(g.Findings))) + ")"
	}
	t.line()
	t.line(t.paint(levelStyle(g.Level), title))
	if !full {
		t.shortened = true
		t.paragraph("  ", plain, g.Rule.Summary)
		t.names("  In: ", g.Findings)
		return
	}
	t.finding(g.Findings[0], g.Rule.Why)
	rest := g.Findings[1:]
	if t.All {
		for _, finding := range rest {
			t.line()
			t.finding(finding, "")
		}
		return
	}
	t.repeats(rest, [...]int{0, listedWarnings, listedErrors}[g.Level])
}

func (t *textWriter) finding(f rules.Finding, why string) {
	t.line("  ", t.paint(bold, printable.Clip(f.Object, 2*maxWidth)), "  ", t.paint(faint, place(f.File, f.Line)))
	if f.Source.File != nil {
		number := strconv.Itoa(f.Line)
		gutter := "  " + strings.Repeat(" ", len(number)) + " | "
		e := excerptOf(f.Source, t.Width-len(gutter))
		t.line(t.paint(faint, "  "+number+" | "), t.paint(plain, e.Before+e.Marked+e.After))
		t.line(t.paint(faint, gutter), strings.Repeat(" ", printable.Width(e.Before)),
			t.paint(levelStyle(f.Level), strings.Repeat("^", max(1, printable.Width(e.Marked)))))
	}
	t.paragraph("  ", plain, f.Message)
	t.paragraph("  Why: ", plain, why)
	t.paragraph("  Fix: ", plain, f.Remedy)
	if f.Fix == "" {
		return
	}
	// CQL is neither wrapped nor given a gutter, so that it can be copied.
	lines := strings.Split(strings.TrimSpace(f.Fix), "\n")
	shown := t.shown(len(lines), maxFixLines)
	for _, line := range lines[:shown] {
		t.line("       ", t.paint(green, line))
	}
	t.more("       ", len(lines)-shown, "line", "lines")
}

// repeats lists the findings of a group after its first.
func (t *textWriter) repeats(findings []rules.Finding, listed int) {
	if len(findings) == 0 {
		return
	}
	t.shortened = true
	label := "  Also: "
	listed = min(listed, len(findings))
	for _, f := range findings[:listed] {
		name := cmp.Or(f.Object, place(f.File, f.Line))
		t.line(t.paint(faint, label), t.paint(plain, printable.Clip(name+": "+f.Message, t.Width-len(label))))
		label = strings.Repeat(" ", len(label))
	}
	t.names(label, findings[listed:])
}

// names writes as many of the findings' objects as fit one line.
func (t *textWriter) names(label string, findings []rules.Finding) {
	room := t.Width - len(label) - len(" and 1,000 more")
	var list string
	for i, f := range findings {
		name := cmp.Or(f.Object, place(f.File, f.Line))
		if i == 0 {
			list = printable.Clip(name, room)
		} else if printable.Width(list+", "+name) <= room {
			list += ", " + name
		} else {
			list += " and " + humanize.Comma(int64(len(findings)-i)) + " more"
			break
		}
	}
	if list != "" {
		t.line(t.paint(faint, label), t.paint(plain, list))
	}
}

func (t *textWriter) routes(routes []rules.Route) {
	if len(routes) == 0 {
		return
	}
	shown := routes[:t.shown(len(routes), maxRoutes)]
	rows := [][3]string{{"Served by", "Partitions", "Query"}}
	for _, route := range shown {
		rows = append(rows, [3]string{cmp.Or(route.Table, "nothing"), route.Partitions, statement(route.Query.Source)})
	}
	var widths [2]int
	for _, row := range rows {
		for i := range widths {
			widths[i] = max(widths[i], min(printable.Width(row[i]), t.Width/3))
		}
	}
	t.heading("Queries")
	s := faint
	for _, row := range rows {
		line := "  " + padded(row[0], widths[0]) + "  " + padded(row[1], widths[1]) + "  "
		query := printable.Squeeze(row[2])
		if !t.All {
			query = printable.Clip(query, t.Width-printable.Width(line))
		}
		t.line(t.paint(s, line+query))
		s = plain
	}
	t.more("  ", len(routes)-len(shown), "query", "queries")
}

func padded(text string, width int) string {
	text = printable.Clip(text, width)
	return text + strings.Repeat(" ", max(0, width-printable.Width(text)))
}

func (t *textWriter) estimates(estimates []rules.Estimate) {
	if len(estimates) > 0 {
		t.heading("Estimated partition sizes")
	}
	for _, e := range estimates {
		t.paragraph("  ", plain, fmt.Sprintf("%s: %s rows make %s cells and %s.",
			e.Table, humanize.Comma(e.Rows), humanize.Comma(e.Cells), byteSize(float64(e.Bytes))))
		t.paragraph("    ", plain, e.Advice)
	}
}

func (t *textWriter) gaps(gaps []gap) {
	if len(gaps) > 0 {
		t.heading("Not checked, for want of an input")
	}
	for _, gap := range gaps {
		t.paragraph("  ", plain, gap.Command)
		t.paragraph("    ", faint, strings.Join(gap.Rules, ", "))
	}
}

func (t *textWriter) totals(result *advisor.Result) {
	count := countLevels(result.Findings)
	total := "No findings"
	if len(result.Findings) > 0 {
		total = counted(count.Errors, "error", "errors") + ", " + counted(count.Warnings, "warning", "warnings") + ", " +
			counted(count.Notes, "info", "info")
	}
	if result.Silenced > 0 {
		total += "; " + humanize.Comma(int64(result.Silenced)) + " silenced"
	}
	var hint string
	if t.shortened {
		hint = "--all shows everything in full; --explain RULE describes a rule."
	}
	t.line()
	t.line(t.paint(bold, total+"."), " ", t.paint(faint, hint))
}
