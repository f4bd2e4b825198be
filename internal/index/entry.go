// Package index works out the entries of secondary indexes, and finds them in a node's storage.
//
// An entry says that a base row may have a term: a value, or a part of one, in
// bytes that compare as it does. Entries are only ever added by writes, so one
// can be stale, and whoever reads it must check the row. An entry is a row that
// has just a marker, whose timestamp is its stamp:
//
//	          partition key   row key
//	global    term            ref
//	local     empty           term, ref, 00, length of the term: 2
//
// Nothing here reads a clock or talks to another node.
package index

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/wire"
)

// Ref names a base row, or without a row key its partition. Refs compare in the order of a scan.
//
//	| 01 | token: 8 | length: 2 | partition key | row key |
type Ref []byte

const refHeader = 1 + 8 + 2

// RefOf returns the ref of a row, or of a bound in a partition.
func RefOf(key mutation.Key, row []byte) Ref {
	ref := appendToken(make([]byte, 0, refHeader+len(key.Bytes)+len(row)), key.Token)
	return append(append(binary.BigEndian.AppendUint16(ref, uint16(len(key.Bytes))), key.Bytes...), row...)
}

func appendToken(ref []byte, token int64) []byte {
	return binary.BigEndian.AppendUint64(append(ref, 1), uint64(token^math.MinInt64))
}

// RefsOf returns the slice that holds the refs of a range of tokens.
func RefsOf(tokens mutation.TokenRange) mutation.Slice {
	if tokens.Last == math.MaxInt64 {
		return mutation.Slice{Start: appendToken(nil, tokens.First), End: []byte{2}}
	}
	return mutation.Slice{Start: appendToken(nil, tokens.First), End: appendToken(nil, tokens.Last+1)}
}

// TokensOf returns the tokens that a slice of refs touches. The slice is not empty.
func TokensOf(refs mutation.Slice) mutation.TokenRange {
	tokens := mutation.TokenRange{First: Ref(refs.Start).Token(), Last: math.MaxInt64}
	if len(refs.End) >= refHeader {
		tokens.Last = Ref(refs.End).Token()
	} else if len(refs.End) > 1 {
		tokens.Last = Ref(refs.End).Token() - 1
	}
	return tokens
}

// Token returns the token of a ref.
func (r Ref) Token() int64 { return int64(binary.BigEndian.Uint64(r[1:])) ^ math.MinInt64 }

// Partition returns the ref of the partition in which a bound lies. One before or past all of a partition's rows stays as it is.
func (r Ref) Partition() Ref {
	if len(r) < refHeader {
		return r
	}
	if _, row := r.Split(); !bytes.Equal(row, mutation.AllRows.End) {
		return r[:len(r)-len(row)]
	}
	return r
}

// Split returns what r names.
func (r Ref) Split() (key mutation.Key, row []byte) {
	end := refHeader + int(binary.BigEndian.Uint16(r[refHeader-2:]))
	return mutation.Key{Token: r.Token(), Bytes: r[refHeader:end:end]}, r[end:]
}

// Entry is one entry of an index.
type Entry struct {
	Term []byte
	Ref  Ref
}

// Equal reports whether two entries are the same.
func (e Entry) Equal(other Entry) bool {
	return bytes.Equal(e.Term, other.Term) && bytes.Equal(e.Ref, other.Ref)
}

// Place returns where an entry is stored.
func (e Entry) Place(index *schema.Index) (key mutation.Key, row []byte) {
	if index.IsGlobal() {
		return PartitionOf(e.Term), e.Ref
	}
	return key, slices.Concat(e.Term, e.Ref, []byte{0, byte(len(e.Term) >> 8), byte(len(e.Term))})
}

// PartitionOf returns the partition of a global index that holds a term's entries.
func PartitionOf(term []byte) mutation.Key { return mutation.Key{Token: cql.Token(term), Bytes: term} }

// EntryAt undoes Place.
func EntryAt(index *schema.Index, key mutation.Key, row []byte) Entry {
	if index.IsGlobal() {
		return Entry{key.Bytes, row}
	}
	length := binary.BigEndian.Uint16(row[len(row)-2:])
	return Entry{row[:length], row[length : len(row)-3]}
}

// Mutation returns the write that stores an entry.
func (e Entry) Mutation(index *schema.Index, stamp mutation.Timestamp) *mutation.Mutation {
	w := new(struct {
		mutation.Mutation
		rows [1]mutation.Row
	})
	w.Table, w.Rows, w.rows[0].Marker = index.Entries.Storage, w.rows[:], mutation.Written(stamp, 0, 0)
	w.Key, w.rows[0].Key = e.Place(index)
	return &w.Mutation
}

// Encode writes an entry.
func (e Entry) Encode(to *wire.Encoder) {
	to.Bytes(e.Term)
	to.Bytes(e.Ref)
}

// DecodeEntry reads what Entry.Encode wrote.
func DecodeEntry(d *wire.Decoder) Entry { return Entry{Term: d.Bytes(), Ref: d.Bytes()} }

// Rows returns the rows of the base that an entry stands for.
func (e Entry) Rows(base *schema.Table, index *schema.Index) (mutation.Key, []mutation.Slice) {
	key, row := e.Ref.Split()
	switch base.Column(index.Targets[0].Column).Kind {
	case schema.Static:
		return key, nil
	case schema.PartitionKey:
		return key, []mutation.Slice{mutation.AllRows}
	}
	return key, []mutation.Slice{mutation.Point(row)}
}
