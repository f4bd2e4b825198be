package index

import (
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
)

// Measure returns how many Entries there would be, and about their size, without making them.
func Measure(base *schema.Table, index *schema.Index, p *mutation.Partition) (count, size int) {
	eachValue(base, index, p, func(row, value []byte) {
		words := 1
		if index.Analysis.Splits() {
			words = len(split(index.Analysis, string(value)))
		}
		count += words
		size += min(len(value), words*keptTermBytes) + words*(len(p.Key.Bytes)+len(row))
	})
	return count, size
}
