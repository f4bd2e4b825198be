package syntax

import (
	"iter"
	"regexp"
	"strings"
	"sync"

	"github.com/sibyldb/sibyl/internal/cql"
)

// WordKind tells apart the tokens that matter to a reader who does not parse.
type WordKind uint8

// The kinds of Word.
const (
	OtherWord WordKind = iota
	PlainWord
	QuotedWord
	StringWord
	// UnclosedWord starts a quote or a comment that the text does not end.
	UnclosedWord
)

// Word is a token of text that need not be a statement.
type Word struct {
	Span
	Kind WordKind
	// Text is as written, without quotes and escapes.
	Text string
}

// Is reports whether w is a given symbol, or a given keyword in any case.
func (w Word) Is(text string) bool { return w.Kind <= PlainWord && strings.EqualFold(w.Text, text) }

// Name returns w as a name, which is in lower case unless it is quoted.
func (w Word) Name() string {
	if w.Kind == PlainWord {
		return strings.ToLower(w.Text)
	}
	return w.Text
}

// Words yields the tokens of text from an offset on, without comments. It ends after one that is unclosed.
func Words(text string, offset int) iter.Seq[Word] {
	return func(yield func(Word) bool) {
		for t := scan(text, offset); !t.endsScript(); t = scan(text, t.End) {
			word := Word{Span: t.Span, Text: t.text}
			switch written := text[t.Start:t.End]; {
			case t.kind == wordToken:
				word.Kind = PlainWord
			case t.kind == quotedToken:
				word.Kind = QuotedWord
			case t.isLiteral(cql.StringLiteral):
				word.Kind = StringWord
			case t.kind == badToken && (written == "'" || written == `"` || written == "$$" || strings.HasPrefix(written, "/*")):
				word.Kind = UnclosedWord
			default:
				word.Text = written
			}
			if !yield(word) || word.Kind == UnclosedWord {
				return
			}
		}
	}
}

// UnreservedKeywords returns, in lower case, the keywords that can also be names.
func UnreservedKeywords() []string { return strings.Fields(unreservedKeywords) }

var secretive = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)\blogin\b|\b(?:create|alter)\s+(?:role|user)\b|\bpassword\s*=\s*[^\s?:]|passw.*['"$]|['"$].*passw`)
})

// MayHoldPassword reports whether text must stay out of histories and traces.
// It does not parse, since a mistyped statement holds its password all the same.
func MayHoldPassword(text string) bool { return secretive().MatchString(text) }
