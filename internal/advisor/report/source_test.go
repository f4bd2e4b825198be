package report

import (
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/sibyldb/sibyl/internal/advisor/design"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/script"
)

func TestPositionAgreesWithCounting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.StringOf(rapid.SampledFrom([]rune("a\né名😀")))
		before := texts.Draw(t, "before")
		lines := strings.Split(before, "\n")
		want := position{len(lines), len(utf16.Encode([]rune(lines[len(lines)-1]))) + 1}
		if got := indexFile(before + texts.Draw(t, "after")).position(len(before)); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestExcerpt(t *testing.T) {
	long := strings.Repeat("x", 500)
	for _, test := range []struct {
		before, marked, after string
		want                  excerpt
	}{
		{"one\n\t a ", "b", " c \nthree", excerpt{"a ", "b", " c"}},
		{"", "a\nb", "", excerpt{"", "a", ""}},
		{"a", "", "", excerpt{"a", "", ""}},
		{long, "b", long, excerpt{"…xxx", "b", "xxxxxx…"}},
		{"a ", long, "c", excerpt{"a ", "xxxxxxxxx…", ""}},
		{strings.Repeat("名", 99), "\x1b", "", excerpt{"…名名名名名", "�", ""}},
	} {
		source := design.Source{
			File: &script.File{Text: test.before + test.marked + test.after},
			Span: syntax.Span{Start: len(test.before), End: len(test.before + test.marked)},
		}
		if got := excerptOf(source, 12); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestFileURI(t *testing.T) {
	for name, want := range map[string]string{
		"./db/my schema.cql": "db/my%20schema.cql",
		"/repo/db/a#1.cql":   "db/a%231.cql",
		"/elsewhere/a.cql":   "file:///elsewhere/a.cql",
		"b.tar.gz:schema":    "b.tar.gz%3Aschema",
	} {
		if got := fileURI("/repo", name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
