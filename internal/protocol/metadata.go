package protocol

import (
	"bytes"
	"crypto/md5"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
)

// The flags of a list of columns.
const (
	oneTable = 1 << iota
	hasMorePages
	noMetadata
	metadataChanged
)

// Metadata is a statement's result columns, encoded once for every version. It is immutable.
type Metadata struct {
	id    [md5.Size]byte
	count int
	flags int
	specs [V5 - V3 + 1][]byte
}

// NewMetadata encodes columns, of which there may be none.
func NewMetadata(columns []cql.Column) *Metadata {
	m := &Metadata{count: len(columns), flags: tableFlag(columns)}
	for i := range m.specs {
		m.specs[i] = appendColumns(nil, V3+Version(i), columns)
		if i > 0 && bytes.Equal(m.specs[i], m.specs[i-1]) {
			m.specs[i] = m.specs[i-1]
		}
	}
	m.id = md5.Sum(m.specs[V5-V3])
	return m
}

// ID returns a digest of the columns, by which a client of version 5 says which it knows.
func (m *Metadata) ID() []byte { return m.id[:] }

// Size returns about how many bytes m holds.
func (m *Metadata) Size() int { return len(m.specs) * len(m.specs[0]) }

// Detail is how much a page of rows says of its columns.
type Detail uint8

// The details.
const (
	// AllColumns describes the columns.
	AllColumns Detail = iota
	// NoColumns only counts them, for a client that knows them.
	NoColumns
	// ChangedColumns describes them and gives their new ID, for a client of version 5 that knows others.
	ChangedColumns
)

// Rows is a page of a result.
type Rows struct {
	Columns []cql.Column
	// Metadata is Columns, already encoded. It may be nil, except for ChangedColumns.
	Metadata    *Metadata
	Detail      Detail
	PagingState []byte
	Count       int
	// DataSize is the length of the rows' values.
	DataSize int
}

// AppendRows appends a result up to its values. Those are the bulk of it, so
// the caller sends them next from where they are.
func (r Reply) AppendRows(dst []byte, rows *Rows) []byte {
	var flags int
	if rows.Metadata != nil {
		flags = rows.Metadata.flags
	} else {
		flags = tableFlag(rows.Columns)
	}
	switch rows.Detail {
	case NoColumns:
		flags = noMetadata
	case ChangedColumns:
		flags |= metadataChanged
	}
	if len(rows.PagingState) > 0 {
		flags |= hasMorePages
	}

	start := len(dst)
	dst = appendInt(appendInt(r.beginResult(dst, rowsResult), flags), len(rows.Columns))
	if flags&hasMorePages != 0 {
		dst = appendBytes(dst, rows.PagingState)
	}
	if flags&metadataChanged != 0 {
		dst = appendShortBytes(dst, rows.Metadata.ID())
	}
	switch {
	case rows.Detail == NoColumns:
	case rows.Metadata != nil:
		dst = append(dst, rows.Metadata.specs[r.Version-V3]...)
	default:
		dst = appendColumns(dst, r.Version, rows.Columns)
	}
	dst = appendInt(dst, rows.Count)
	setBodyLength(dst[start:], len(dst)-start-headerSize+rows.DataSize)
	return dst
}

// Prepared is the answer to PREPARE.
type Prepared struct {
	ID      []byte
	Markers []cql.Column
	// PartitionKey holds the index of the marker for each column of the partition key, or nothing.
	PartitionKey []uint16
	Result       *Metadata
}

// AppendPrepared appends the result of PREPARE.
func (r Reply) AppendPrepared(dst []byte, prepared Prepared) []byte {
	start, result := len(dst), prepared.Result
	dst = appendShortBytes(r.beginResult(dst, preparedResult), prepared.ID)
	if r.Version >= V5 {
		dst = appendShortBytes(dst, result.ID())
	}

	dst = appendInt(appendInt(dst, tableFlag(prepared.Markers)), len(prepared.Markers))
	if r.Version >= V4 {
		dst = appendInt(dst, len(prepared.PartitionKey))
		for _, index := range prepared.PartitionKey {
			dst = appendShort(dst, int(index))
		}
	}
	dst = appendColumns(dst, r.Version, prepared.Markers)

	flags := result.flags
	if result.count == 0 {
		flags = noMetadata
	}
	dst = appendInt(appendInt(dst, flags), result.count)
	return finish(append(dst, result.specs[r.Version-V3]...), start)
}

// tableFlag returns oneTable if there are columns and they are all of one table, which is then named once.
func tableFlag(columns []cql.Column) int {
	isOfOtherTable := func(c cql.Column) bool { return c.Keyspace != columns[0].Keyspace || c.Table != columns[0].Table }
	if len(columns) == 0 || slices.ContainsFunc(columns, isOfOtherTable) {
		return 0
	}
	return oneTable
}

func appendColumns(dst []byte, version Version, columns []cql.Column) []byte {
	flags := tableFlag(columns)
	for i, column := range columns {
		if i == 0 || flags != oneTable {
			dst = appendString(appendString(dst, column.Keyspace), column.Table)
		}
		dst = appendType(appendString(dst, column.Name), version, column.Type)
	}
	return dst
}

// typeCodes holds the number of each kind of type, and the version that brought
// it in. Earlier versions know the type by its class name, as all do vectors.
var typeCodes = [...]struct {
	code  int
	since Version
}{
	cql.KindASCII: {0x01, V3}, cql.KindBigint: {0x02, V3}, cql.KindBlob: {0x03, V3}, cql.KindBoolean: {0x04, V3},
	cql.KindCounter: {0x05, V3}, cql.KindDecimal: {0x06, V3}, cql.KindDouble: {0x07, V3}, cql.KindFloat: {0x08, V3},
	cql.KindInt: {0x09, V3}, cql.KindTimestamp: {0x0B, V3}, cql.KindUUID: {0x0C, V3}, cql.KindText: {0x0D, V3},
	cql.KindVarint: {0x0E, V3}, cql.KindTimeUUID: {0x0F, V3}, cql.KindInet: {0x10, V3},
	cql.KindDate: {0x11, V4}, cql.KindTime: {0x12, V4}, cql.KindSmallint: {0x13, V4}, cql.KindTinyint: {0x14, V4},
	cql.KindDuration: {0x15, V5},
	cql.KindList:     {0x20, V3}, cql.KindMap: {0x21, V3}, cql.KindSet: {0x22, V3},
	cql.KindUDT: {0x30, V3}, cql.KindTuple: {0x31, V3}, cql.KindVector: {customType, V3},
}

const customType = 0x00

func appendType(dst []byte, version Version, t *cql.Type) []byte {
	kind := typeCodes[t.Kind]
	if kind.code == customType || version < kind.since {
		return appendString(appendShort(dst, customType), t.ClassName())
	}
	dst = appendShort(dst, kind.code)
	switch t.Kind {
	case cql.KindUDT:
		dst = appendShort(appendString(appendString(dst, t.Keyspace), t.Name), len(t.Params))
	case cql.KindTuple:
		dst = appendShort(dst, len(t.Params))
	}
	for i, param := range t.Params {
		if t.Kind == cql.KindUDT {
			dst = appendString(dst, t.Fields[i])
		}
		dst = appendType(dst, version, param)
	}
	return dst
}
