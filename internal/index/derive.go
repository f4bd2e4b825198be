package index

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
)

const (
	// keptTermBytes is how much of a longer term is kept. A hash stands for the whole.
	keptTermBytes = 512
	// MaxValueBytes is the size of the largest value that Cassandra takes for an index without USING.
	MaxValueBytes = math.MaxUint16
)

// Entries returns the entries for all in a normalized partition that is not a deletion. Some may be the same.
func Entries(base *schema.Table, index *schema.Index, p *mutation.Partition) (entries []Entry) {
	column := base.Column(index.Targets[0].Column)
	t := index.TermType(column.Type)
	eachValue(base, index, p, func(row, value []byte) {
		ref := RefOf(p.Key, row)
		if index.Analysis == (schema.Analysis{}) {
			entries = append(entries, Entry{termOf(t, value), ref})
			return
		}
		for _, word := range Analyze(index.Analysis, value) {
			entries = append(entries, Entry{termOf(t, word), ref})
		}
	})
	return entries
}

func termOf(t *cql.Type, value []byte) []byte {
	term := t.AppendOrdered(make([]byte, 0, len(value)+4), value)
	if len(term) > keptTermBytes {
		return binary.BigEndian.AppendUint64(term[:keptTermBytes:keptTermBytes], xxhash.Sum64(term))
	}
	return term
}

// eachValue calls visit with each value that an index takes from a partition, and the key of its row.
func eachValue(base *schema.Table, index *schema.Index, p *mutation.Partition, visit func(row, value []byte)) {
	column := base.Column(index.Targets[0].Column)
	ofCells := func(row *mutation.Row) {
		for _, cell := range row.Column(column.ID) {
			if cell.State != mutation.Deleted && cell.Timestamp > column.DroppedAt {
				visit(row.Key, partOf(&cell, index, column.Type))
			}
		}
	}
	switch column.Kind {
	case schema.Static:
		ofCells(&p.Static)
	case schema.PartitionKey:
		if hasData(p.Static) || slices.ContainsFunc(p.Rows, hasData) {
			visit(nil, base.AppendKeyValues(nil, p.Key)[column.Position])
		}
	case schema.Clustering:
		for _, row := range p.Rows {
			if column.Position < len(row.Clustering) && hasData(row) {
				visit(row.Key, row.Clustering[column.Position])
			}
		}
	default:
		for i := range p.Rows {
			ofCells(&p.Rows[i])
		}
	}
}

func hasData(row mutation.Row) bool {
	return row.Marker.Exists() || slices.ContainsFunc(row.Cells, func(c mutation.Cell) bool { return c.State != mutation.Deleted })
}

func partOf(cell *mutation.Cell, index *schema.Index, t *cql.Type) []byte {
	switch part := index.Targets[0].Part; {
	case part == schema.Keys, part == schema.Values && t.Kind == cql.KindSet:
		return cell.Element
	case part == schema.Entries:
		return MapEntry(t, cell.Element, cell.Value)
	}
	return cell.Value
}

// MapEntry returns the value that an index on the entries of a map of type t has for one of them.
func MapEntry(t *cql.Type, key, value []byte) []byte {
	return cql.TupleOf(t.Params...).Join([][]byte{key, value})
}

// Check refuses a write that has a value too large for one of its table's indexes.
func Check(family *schema.Family, p *mutation.Partition) (err error) {
	for _, index := range family.Indexes {
		if !index.IsGlobal() {
			continue
		}
		eachValue(family.Base, index, p, func(_, value []byte) {
			if len(value) > MaxValueBytes {
				err = cql.Invalidf("Cannot index value of size %d for index %s on %s(%s) (maximum allowed size=%d)",
					len(value), index.Name, family.Base, index.Targets[0].Column, MaxValueBytes)
			}
		})
	}
	return err
}
