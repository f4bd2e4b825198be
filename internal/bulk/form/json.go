package form

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"
)

// These functions cut up text that json.Valid has passed. Decoding it with encoding/json
// would lose repeated keys, replace bad characters silently, and take most of a load's time.

// Members yields the elements of an array, or the keys and values of an object in turn.
func Members(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		depth, start := 0, 1
		for i := 1; i < len(text); i++ {
			switch c := text[i]; {
			case c == '"':
				for i++; text[i] != '"'; i++ {
					if text[i] == '\\' {
						i++
					}
				}
			case c == '[' || c == '{':
				depth++
			case depth > 0 && (c == ']' || c == '}'):
				depth--
			case depth == 0 && (c == ',' || c == ':' || c == ']' || c == '}'):
				if member := strings.TrimSpace(text[start:i]); member == "" || !yield(member) {
					return
				}
				start = i + 1
			}
		}
	}
}

// Pairs yields the keys of an object, still in quotes, with their values.
func Pairs(text string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		key := ""
		for member := range Members(text) {
			if key == "" {
				key = member
				continue
			}
			if !yield(key, member) {
				return
			}
			key = ""
		}
	}
}

// Unquote returns the text of a JSON string.
func Unquote(quoted string) (string, error) {
	if !utf8.ValidString(quoted) {
		return "", ErrEncoding
	}
	if !strings.Contains(quoted, `\`) {
		return quoted[1 : len(quoted)-1], nil
	}
	var text string
	if err := json.Unmarshal([]byte(quoted), &text); err != nil {
		return "", err
	}
	const replacement = string(utf8.RuneError)
	if n := strings.Count(text, replacement); n > 0 && n > strings.Count(quoted, replacement)+strings.Count(strings.ToLower(quoted), `\ufffd`) {
		return "", fmt.Errorf("%s holds half of a surrogate pair", Excerpt(quoted))
	}
	return text, nil
}
