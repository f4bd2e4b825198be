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
	lists, count, size, width := make([][][][]byte, len(relations)), 1, 0, 0
	for i, r := range relations {
		if lists[i], err = r.choices(env); err != nil {
			return nil, 0, err
		}
		size *= len(lists[i])
		for _, choice := range lists[i] {
			size += count * (totalBytes(choice) + valueBytes*len(choice))
		}
		count, width = count*len(lists[i]), width+r.width()
		if err := checkCombinations(count, maxCombinations, size); err != nil {
			return nil, 0, err
		}
	}
	rows := make([][]byte, 0, count*width)
	for row := range count {
		// Each relation is a digit of the row's number.
		step := count
		for _, choices := range lists {
			step /= len(choices)
			rows = append(rows, choices[row/step%len(choices)]...)
		}
	}
	return rows, count, nil
}

// choices returns the distinct operands of = or IN, sorted.
func (r *Relation) choices(env *expr.Env) ([][][]byte, error) {
	values, err := r.appendKeyValues(nil, env)
	if err != nil {
		return nil, err
	}
	type choice struct {
		order  []byte
		values [][]byte
	}
	all, orders := make([]choice, 0, len(values)/r.width()), make([]byte, 0, totalBytes(values)+2*len(values))
	for operand := range slices.Chunk(values, r.width()) {
		start := len(orders)
		for i, value := range operand {
			orders = r.Columns[i].Type.AppendOrdered(orders, value)
		}
		all = append(all, choice{orders[start:], operand})
	}
	slices.SortStableFunc(all, func(a, b choice) int { return bytes.Compare(a.order, b.order) })
	all = slices.CompactFunc(all, func(a, b choice) bool { return bytes.Equal(a.order, b.order) })
	choices := make([][][]byte, len(all))
	for i := range all {
		choices[i] = all[i].values
	}
	return choices, nil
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
		// Each of its columns can make a slice, whose bounds repeat the prefix and the values.
		size := len(prefixes) * (totalBytes(values) + 2*valueBytes + len(values))
		for i := range prefixes {
			size += len(prefixes[i].Key)
		}
		if err := checkCombinations(len(prefixes), maxCombinations, size*len(values)); err != nil {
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
