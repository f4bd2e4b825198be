package index

import (
	"slices"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
	"github.com/rivo/uniseg"
	"golang.org/x/text/unicode/norm"

	"github.com/sibyldb/sibyl/internal/schema"
)

// Analyze returns the words that an index makes of a text. They are stored, so it must always give the same.
func Analyze(analysis schema.Analysis, text []byte) (words [][]byte) {
	for _, word := range split(analysis, string(text)) {
		if analysis.FoldCase {
			word = strings.ToLower(word)
		}
		if analysis.Normalize {
			word = norm.NFC.String(word)
		}
		if analysis.ASCII {
			word = foldToASCII(word)
		}
		if analysis.SkipStopWords && english.IsStopWord(word) {
			continue
		}
		if analysis.Stem {
			word = english.Stem(word, true)
		}
		words = append(words, []byte(word))
	}
	return words
}

func split(analysis schema.Analysis, text string) (words []string) {
	switch {
	case analysis.Delimiter != "":
		return slices.DeleteFunc(strings.Split(text, analysis.Delimiter), func(word string) bool { return word == "" })
	case !analysis.Words:
		return []string{text}
	}
	for state := -1; text != ""; {
		var word string
		word, text, state = uniseg.FirstWordInString(text, state)
		if strings.ContainsFunc(word, func(c rune) bool { return unicode.IsLetter(c) || unicode.IsNumber(c) }) {
			words = append(words, word)
		}
	}
	return words
}

// plainLetters has the letters and signs that have an ASCII form, though Unicode does not take them apart.
var plainLetters = strings.NewReplacer(
	"ß", "ss", "ẞ", "SS", "æ", "ae", "Æ", "AE", "œ", "oe", "Œ", "OE", "ø", "o", "Ø", "O", "đ", "d", "Đ", "D", "ð", "d", "Ð", "D",
	"þ", "th", "Þ", "TH", "ł", "l", "Ł", "L", "ħ", "h", "Ħ", "H", "ı", "i", "ŋ", "n", "Ŋ", "N", "ŧ", "t", "Ŧ", "T", "ƒ", "f",
	"‘", "'", "’", "'", "“", `"`, "”", `"`, "«", `"`, "»", `"`, "‐", "-", "–", "-", "—", "-",
)

// foldToASCII replaces each character that has an ASCII form, and leaves the others.
func foldToASCII(word string) string {
	var folded strings.Builder
	for _, c := range word {
		plain := plainLetters.Replace(strings.Map(func(c rune) rune {
			if unicode.Is(unicode.Mn, c) {
				return -1
			}
			return c
		}, norm.NFKD.String(string(c))))
		if plain == "" || strings.ContainsFunc(plain, func(c rune) bool { return c > unicode.MaxASCII }) {
			plain = string(c)
		}
		folded.WriteString(plain)
	}
	return folded.String()
}
