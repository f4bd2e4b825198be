package mutation

import "github.com/sibyldb/sibyl/internal/cql"

// CounterTotal adds up the live cells of a counter.
//
// A counter has one cell, a shard, for each replica that has led an increment.
// Its path is the shard's id, its value the sum of those increments, and its
// timestamp a clock that rises with each. So shards merge like any other cell,
// and one that is delivered twice does not count twice.
func CounterTotal(cells []Cell) (total int64) {
	for i := range cells {
		total += cql.DecodeInt(cells[i].Value)
	}
	return total
}
