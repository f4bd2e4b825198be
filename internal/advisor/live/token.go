package live

import (
	"regexp"
	"strings"
	"sync"
)

type tokenKind uint8

// The kinds, in the order of tokenPattern's groups.
const (
	space tokenKind = iota
	constant
	identifier
	symbol
)

// token is a piece of CQL. Prepared statements are taken apart without the parser,
// so that one in another engine's syntax still has its constants hidden.
type token struct {
	kind tokenKind
	text string
}

var tokenPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)((?:\s|--[^\r\n]*|//[^\r\n]*|/\*.*?\*/)+)` +
		`|('(?:[^']|'')*'|\$\$.*?\$\$|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|-?\d+(?:\.\d+)?(?:e[+-]\d+)?[\wµ]*)` +
		`|("(?:[^"]|"")*"|[a-z]\w*)|(.)`)
})

// tokenize splits text into tokens that add up to it. Comments count as space.
func tokenize(text string) (tokens []token) {
	for _, groups := range tokenPattern().FindAllStringSubmatch(text, -1) {
		t := token{text: groups[0]}
		for groups[1+t.kind] == "" {
			t.kind++
		}
		tokens = append(tokens, t)
	}
	return tokens
}

// name returns what an identifier names.
func (t token) name() string {
	if t.kind == identifier && t.text[0] == '"' {
		return strings.ReplaceAll(t.text[1:len(t.text)-1], `""`, `"`)
	}
	return strings.ToLower(t.text)
}
