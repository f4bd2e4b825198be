package design

import (
	"slices"
	"sort"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/script"
)

const ignoreDirective = "sibyl:ignore"

// silence is a rule that comments turn off in parts of a file. An empty rule stands for all.
type silence struct {
	file *script.File
	rule string
}

// IsSilenced reports whether a comment turns a rule off at a place. "sibyl:ignore rule-a, rule-b" does so on or just
// above the place's line, or the first line of its statement; "sibyl:ignore-file" does so anywhere in its file.
func (d *Design) IsSilenced(rule string, at Source) bool {
	holds := func(span syntax.Span) bool { return span.Start <= at.Start && at.Start < span.End }
	return slices.ContainsFunc(d.silences[silence{at.File, rule}], holds) || slices.ContainsFunc(d.silences[silence{at.File, ""}], holds)
}

func (d *Design) readSilences(file *script.File, transcript syntax.Transcript) {
	// The directives on one line all cover the same.
	var lastLine, covered syntax.Span
	for _, comment := range transcript.Comments {
		offset := comment.Start
		for line := range strings.Lines(file.Text[comment.Start:comment.End]) {
			if i := strings.Index(strings.ToLower(line), ignoreDirective); i >= 0 {
				rules, wholeFile := strings.CutPrefix(strings.ToLower(line)[i+len(ignoreDirective):], "-file")
				if offset >= lastLine.End {
					lastLine, covered = lineAround(file.Text, offset), silencedBy(transcript, syntax.Span{Start: offset, End: comment.End})
				}
				span := covered
				if wholeFile {
					span = syntax.Span{End: len(file.Text)}
				}
				for _, rule := range ruleNames(rules) {
					d.silences[silence{file, rule}] = append(d.silences[silence{file, rule}], span)
				}
			}
			offset += len(line)
		}
	}
}

// ruleNames returns the words of a directive. Those of a reason that follows the rules match none.
func ruleNames(text string) []string {
	names := strings.FieldsFunc(text, func(c rune) bool { return c != '-' && (c < 'a' || c > 'z') })
	if len(names) == 0 {
		return []string{""}
	}
	return names
}

// silencedBy returns what the directive on a comment's first line covers.
func silencedBy(transcript syntax.Transcript, comment syntax.Span) syntax.Span {
	text, statements := transcript.Text, transcript.Statements
	line := lineAround(text, comment.Start)
	next := sort.Search(len(statements), func(i int) bool { return statements[i].End > line.Start })
	if next == len(statements) {
		return line
	}
	if statement := statements[next]; strings.TrimSpace(text[line.Start:comment.Start]) == "" {
		line = lineAround(text, max(comment.End, statement.Start))
		if line.Start > statement.Start {
			return line
		}
	}
	// On the first or last line of a statement, it covers it all.
	covered := line
	for _, statement := range statements[next:] {
		if statement.Start >= line.End {
			break
		}
		if statement.Start >= line.Start || statement.End <= line.End {
			covered = syntax.Span{Start: min(covered.Start, statement.Start), End: max(covered.End, statement.End)}
		}
	}
	return covered
}

func lineAround(text string, offset int) syntax.Span {
	rest, _, _ := strings.Cut(text[offset:], "\n")
	return syntax.Span{Start: strings.LastIndexByte(text[:offset], '\n') + 1, End: offset + len(rest)}
}
