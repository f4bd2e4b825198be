package mutation

import (
	"slices"

	"github.com/sibyldb/sibyl/internal/wire"
)

// These bytes are stored on disk, in the fields of package wire.
//
//	row     = count, clustering value..., marker: version, deletion: version, cell...
//	cell    = version, column, [path, element], value
//	version = tag, [timestamp - previous timestamp, [time, [ttl]]]
//	range   = start, deletion: version
//
// A row's key and a range's end are left out, since they are part of a stored key.
// A tag holds the State and the flags below.
const (
	stateMask = 0b0011
	// repeats marks a version that equals the previous one in its row, as most do.
	repeats = 0b0100
	hasPath = 0b1000
)

// usualRowBytes is the room that spares most rows from growing their buffer.
const usualRowBytes = 320

type encoder struct {
	wire.Encoder
	previous Version
}

func (e *encoder) version(v Version, flags byte) {
	switch {
	case !v.Exists():
		e.Data = append(e.Data, flags)
		return
	case v == e.previous:
		e.Data = append(e.Data, flags|repeats)
		return
	}
	e.Data = append(e.Data, flags|byte(v.State))
	e.Int(int64(v.Timestamp - e.previous.Timestamp))
	if v.State != Live {
		e.Uint(uint64(v.Time))
	}
	if v.State == Expiring {
		e.Uint(uint64(v.TTL))
	}
	e.previous = v
}

type decoder struct {
	wire.Decoder
	previous Version
}

func (d *decoder) version() (v Version, tag uint64) {
	tag = d.Uint()
	if tag&repeats != 0 {
		return d.previous, tag
	}
	if v.State = State(tag & stateMask); !v.Exists() {
		return v, tag
	}
	v.Timestamp = d.previous.Timestamp + Timestamp(d.Int())
	if v.State != Live {
		v.Time = Seconds(d.Uint())
	}
	if v.State == Expiring {
		v.TTL = int32(d.Uint())
	}
	d.previous = v
	return v, tag
}

// Append appends the bytes of a normalized row, without its Key.
func (r *Row) Append(data []byte) []byte {
	e := encoder{Encoder: wire.Encoder{Data: data}}
	e.Uint(uint64(len(r.Clustering)))
	for _, value := range r.Clustering {
		e.Bytes(value)
	}
	e.version(r.Marker, 0)
	e.version(r.Deletion, 0)
	for i := range r.Cells {
		cell := &r.Cells[i]
		if len(cell.Path) == 0 {
			e.version(cell.Version, 0)
			e.Uint(uint64(cell.Column))
		} else {
			e.version(cell.Version, hasPath)
			e.Uint(uint64(cell.Column))
			e.Bytes(cell.Path)
			e.Bytes(cell.Element)
		}
		e.Bytes(cell.Value)
	}
	return e.Data
}

// Decode sets r to the row with this key and these bytes, which it goes on referring to. It reuses r's memory.
func (r *Row) Decode(key, data []byte) error {
	d := decoder{Decoder: wire.Decoder{Data: data}}
	r.Key, r.Clustering, r.Cells = key, r.Clustering[:0], r.Cells[:0]
	for range d.Count() {
		r.Clustering = append(r.Clustering, d.Bytes())
	}
	r.Marker, _ = d.version()
	r.Deletion, _ = d.version()
	for d.More() {
		r.Cells = append(r.Cells, Cell{})
		cell := &r.Cells[len(r.Cells)-1]
		var tag uint64
		cell.Version, tag = d.version()
		cell.Column = ColumnID(d.Uint())
		if tag&hasPath != 0 {
			cell.Path, cell.Element = d.Bytes(), d.Bytes()
		}
		cell.Value = d.Bytes()
	}
	return d.Err
}

// Append appends the bytes of a range tombstone, without its End.
func (t *RangeTombstone) Append(data []byte) []byte {
	e := encoder{Encoder: wire.Encoder{Data: data}}
	e.Bytes(t.Start)
	e.version(t.Deletion, 0)
	return e.Data
}

// DecodeRange returns the range tombstone with this end and these bytes, which it goes on referring to.
func DecodeRange(end, data []byte) (RangeTombstone, error) {
	d := decoder{Decoder: wire.Decoder{Data: data}}
	r := RangeTombstone{Slice: Slice{Start: d.Bytes(), End: end}}
	r.Deletion, _ = d.version()
	return r, d.Err
}

// Append appends the bytes of a normalized mutation.
func (m *Mutation) Append(data []byte) []byte {
	e := encoder{Encoder: wire.Encoder{Data: slices.Grow(data, usualRowBytes)}}
	for _, n := range []uint64{uint64(m.Table), m.Epoch, uint64(m.Created)} {
		e.Uint(n)
	}
	m.Key.Encode(&e.Encoder)
	e.version(m.Deletion, 0)
	e.Nested(m.Static.Append)
	e.Uint(uint64(len(m.Ranges)))
	for _, r := range m.Ranges {
		e.Bytes(r.End)
		e.Nested(r.Append)
	}
	for i := range m.Rows {
		e.Bytes(m.Rows[i].Key)
		e.Nested(m.Rows[i].Append)
	}
	return e.Data
}

// Decode sets m to the mutation with these bytes, which it goes on referring to. It reuses the memory of m's rows.
func (m *Mutation) Decode(data []byte) error {
	d := decoder{Decoder: wire.Decoder{Data: data}}
	rows := m.Rows[:0]
	*m = Mutation{Table: StorageID(d.Uint()), Epoch: d.Uint(), Created: Seconds(d.Uint())}
	m.Key = DecodeKey(&d.Decoder)
	m.Deletion, _ = d.version()
	if err := m.Static.Decode(nil, d.Bytes()); err != nil {
		return err
	}
	for range d.Count() {
		r, err := DecodeRange(d.Bytes(), d.Bytes())
		if err != nil {
			return err
		}
		m.Ranges = append(m.Ranges, r)
	}
	for d.More() {
		rows = slices.Grow(rows, 1)[:len(rows)+1]
		if err := rows[len(rows)-1].Decode(d.Bytes(), d.Bytes()); err != nil {
			return err
		}
	}
	m.Rows = rows
	return d.Err
}

// Equal reports whether two normalized rows hold the same, whatever their keys.
func (r *Row) Equal(other *Row) bool { return slices.Equal(r.Append(nil), other.Append(nil)) }

// Clone returns a copy of r that shares no memory with it.
func (r *Row) Clone() *Row {
	data := r.Append(slices.Clip(r.Key))
	clone := new(Row)
	_ = clone.Decode(data[:len(r.Key):len(r.Key)], data[len(r.Key):]) // What Append wrote always decodes.
	return clone
}

// Encode writes a position, which may be nil.
func (p *Position) Encode(e *wire.Encoder) {
	if e.Bool(p != nil); p != nil {
		p.Key.Encode(e)
		e.Bytes(p.Rest.Start)
		e.Bytes(p.Rest.End)
	}
}

// DecodePosition reads what Position.Encode wrote.
func DecodePosition(d *wire.Decoder) *Position {
	if !d.Bool() {
		return nil
	}
	return &Position{Key: DecodeKey(d), Rest: Slice{Start: d.Bytes(), End: d.Bytes()}}
}

// Encode writes a key.
func (k Key) Encode(e *wire.Encoder) {
	e.Int(k.Token)
	e.Bytes(k.Bytes)
}

// DecodeKey reads what Key.Encode wrote.
func DecodeKey(d *wire.Decoder) Key { return Key{Token: d.Int(), Bytes: d.Bytes()} }
