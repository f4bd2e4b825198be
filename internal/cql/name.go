package cql

import (
	"strings"
	"sync"
)

var reserved = sync.OnceValue(func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`add allow alter and apply asc authorize batch begin by columnfamily create
		delete desc describe drop entries execute false from full grant if in index infinity insert into is keyspace
		limit materialized modify nan norecursive not null of on or order primary rename revoke schema select set
		table to token true truncate unlogged update use using view where with`) {
		words[word] = true
	}
	return words
})

// IsReserved reports whether a lower-case word needs quotes to be a name.
func IsReserved(word string) bool { return reserved()[word] }

// QuoteName returns name as it must be written in a statement.
func QuoteName(name string) string {
	plain := name != "" && !IsReserved(name)
	for i, c := range []byte(name) {
		plain = plain && (c >= 'a' && c <= 'z' || i > 0 && (c >= '0' && c <= '9' || c == '_'))
	}
	if plain {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteString returns text as a string literal.
func QuoteString(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
