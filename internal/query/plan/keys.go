package plan

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/query/expr"
	"github.com/sibyldb/sibyl/internal/schema"
)

const (
	// MaxKeyBytes is the size of the largest partition key, and of the largest clustering key.
	MaxKeyBytes = math.MaxUint16
	// maxCombinations and maxCombinedBytes bound the keys that a statement's INs multiply out to.
	maxCombinations  = 1 << 17
	maxCombinedBytes = 64 << 20
)

// Keys returns the named partitions, each once, in the order of their values. It uses room's memory if that is enough.
func (w *Where) Keys(room []mutation.Key, env *expr.Env) ([]mutation.Key, error) {
	var few [4][]byte
	values, count, err := combinations(few[:0], w.Partition, env)
	if err != nil {
		return nil, err
	}
	keys, width := slices.Grow(room[:0], count)[:count], len(w.Partition)
	for i := range keys {
		keys[i] = w.table.Key(values[i*width : (i+1)*width])
		if size := len(keys[i].Bytes); size == 0 {
			return nil, cql.Invalidf("Key may not be empty")
		} else if size > MaxKeyBytes {
			return nil, errKeyTooLong(size)
		}
	}
	return keys, nil
}

func errKeyTooLong(size int) error {
	return cql.Invalidf("Key length of %d is longer than maximum of %d", size, MaxKeyBytes)
}

// combinations multiplies out = and IN. It returns count distinct rows of values, one after another, in the order of their values.
func combinations(values [][]byte, relations []*Relation, env *expr.Env) (_ [][]byte, count int, err error) {
	if !hasIn(relations) {
		for _, r := range relations {
			if values, err = r.appendKeyValues(values, env); err != nil {
				return nil, 0, err
			}
		}
		return values, 1, nil
	}
	rows, size := [][][]byte{nil}, 0
	for _, r := range relations {
		choices, err := r.choices(env)
		if err != nil {
			return nil, 0, err
		}
		size = size*len(choices) + len(rows)*totalBytes(slices.Concat(choices...))
		if err := checkCombinations(len(rows)*len(choices), size); err != nil {
			return nil, 0, err
		}
		longer := make([][][]byte, 0, len(rows)*len(choices))
		for _, row := range rows {
			for _, choice := range choices {
				longer = append(longer, slices.Concat(row, choice))
			}
		}
		rows = longer
	}
	return slices.Concat(rows...), len(rows), nil
}

func checkCombinations(count, size int) error {
	if count > maxCombinations || size > maxCombinedBytes {
		return cql.Invalidf("The IN relations of this statement multiply out to %d keys of %d bytes in all; the limit is %d keys and %d bytes",
			count, size, maxCombinations, maxCombinedBytes)
	}
	return nil
}

func totalBytes(values [][]byte) (size int) {
	for _, value := range values {
		size += len(value)
	}
	return size
}

// choices returns the distinct operands of = or IN, sorted.
func (r *Relation) choices(env *expr.Env) ([][][]byte, error) {
	values, err := r.appendKeyValues(nil, env)
	if err != nil {
		return nil, err
	}
	choices := slices.Collect(slices.Chunk(values, r.width()))
	slices.SortStableFunc(choices, r.compare)
	return slices.CompactFunc(choices, func(a, b [][]byte) bool { return r.compare(a, b) == 0 }), nil
}

func (r *Relation) compare(a, b [][]byte) int {
	for i, column := range r.Columns {
		if order := column.Type.Compare(a[i], b[i]); order != 0 {
			return order
		}
	}
	return 0
}

// Tokens returns the part of the ring that the token relations allow.
func (w *Where) Tokens(env *expr.Env) (mutation.TokenRange, error) {
	tokens := mutation.AllTokens
	for _, r := range w.Token {
		values, err := r.appendValues(nil, env)
		if err != nil {
			return tokens, err
		}
		if state := missing(values[0]); state != "" || len(values[0]) == 0 {
			return tokens, cql.Invalidf("Invalid %s token value", cmp.Or(state, "empty"))
		}
		switch token := cql.DecodeInt(values[0]); {
		case token == math.MinInt64 && (r.Op != syntax.Equal || w.IsScan()):
			// No key has the lowest token. It stands for both ends of the ring.
		case r.Op == syntax.Equal:
			tokens = mutation.TokenRange{First: token, Last: token}
		case r.Op == syntax.Greater && token == math.MaxInt64:
			return mutation.TokenRange{First: 1, Last: 0}, nil
		case r.Op == syntax.Greater:
			tokens.First = token + 1
		case r.Op == syntax.GreaterOrEqual:
			tokens.First = token
		case r.Op == syntax.Less:
			tokens.Last = token - 1
		default:
			tokens.Last = token
		}
	}
	return tokens, nil
}

// rows returns, sorted and with only their keys set, the rows or row prefixes that Prefix names.
func (w *Where) rows(room []mutation.Row, env *expr.Env) ([]mutation.Row, error) {
	values, count, err := combinations(make([][]byte, 0, len(w.Prefix)), w.Prefix, env)
	if err != nil || count == 0 {
		return nil, err
	}
	rows, width := slices.Grow(room[:0], count)[:count], len(values)/count
	if width == 0 {
		return rows, nil
	}
	for i := range rows {
		row := &rows[i]
		row.Clustering = values[i*width : (i+1)*width]
		row.Key = w.table.AppendRowKey(make([]byte, 0, totalBytes(row.Clustering)+4*width), row.Clustering)
	}
	slices.SortFunc(rows, func(a, b mutation.Row) int { return bytes.Compare(a.Key, b.Key) })
	return rows, nil
}

var (
	allRows = []mutation.Slice{mutation.AllRows}
	onlyRow = []mutation.Slice{mutation.Point(nil)}
)

// Slices returns the rows that the clustering columns allow, sorted. The result must not be changed.
func (w *Where) Slices(env *expr.Env) ([]mutation.Slice, error) {
	switch {
	case len(w.table.Clustering) == 0:
		return onlyRow, nil
	case len(w.Prefix)+len(w.Bounds) == 0:
		return allRows, nil
	}
	prefixes, err := w.rows(nil, env)
	if err != nil {
		return nil, err
	}
	within := allRows
	if w.namesRows() {
		within = onlyRow
	}
	for _, r := range w.Bounds {
		values, err := r.appendKeyValues(nil, env)
		if err != nil {
			return nil, err
		}
		if err := checkCombinations(len(prefixes), totalBytes(values)*len(prefixes)*len(values)); err != nil {
			return nil, err
		}
		within = intersect(within, r.boundSlices(values))
	}
	result := make([]mutation.Slice, 0, len(prefixes)*len(within))
	for i := range prefixes {
		for _, slice := range within {
			key := prefixes[i].Key
			result = append(result, mutation.Slice{Start: slices.Concat(key, slice.Start), End: slices.Concat(key, slice.End)})
		}
	}
	return result, nil
}

// boundSlices returns the slices in which a bound holds. (a, b) > (1, 2) means
// a > 1, or a = 1 and b > 2; these lie apart when the columns' orders differ.
func (r *Relation) boundSlices(values [][]byte) (pieces []mutation.Slice) {
	var prefix []byte
	for i, column := range r.Columns {
		key := column.AppendOrdered(slices.Clip(prefix), values[i])
		pieces = append(pieces, beyond(column, prefix, key, r.isLowerBound()))
		prefix = key
	}
	if r.isInclusive() {
		pieces = append(pieces, mutation.Prefix(prefix))
	}
	slices.SortFunc(pieces, func(a, b mutation.Slice) int { return bytes.Compare(a.Start, b.Start) })
	joined := pieces[:1]
	for _, piece := range pieces[1:] {
		if last := &joined[len(joined)-1]; bytes.Equal(last.End, piece.Start) {
			last.End = piece.End
		} else {
			joined = append(joined, piece)
		}
	}
	return joined
}

// beyond returns the rows under prefix whose value of column is above, or below, the one in key.
func beyond(column *schema.Column, prefix, key []byte, above bool) mutation.Slice {
	if above != column.Descending {
		return mutation.Slice{Start: mutation.Past(key), End: mutation.Past(prefix)}
	}
	return mutation.Slice{Start: prefix, End: key}
}

func intersect(a, b []mutation.Slice) (common []mutation.Slice) {
	for _, x := range a {
		for _, y := range b {
			if both := x.Intersect(y); !both.IsEmpty() {
				common = append(common, both)
			}
		}
	}
	return common
}
