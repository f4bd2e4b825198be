package mutation

import (
	"encoding/binary"
	"errors"
	"slices"
)

// These bytes are stored on disk. Numbers are varints, and bytes follow their length.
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

var errCorrupt = errors.New("damaged row: it ends early")

type encoder struct {
	data     []byte
	previous Version
}

func (e *encoder) number(n uint64) { e.data = binary.AppendUvarint(e.data, n) }

func (e *encoder) bytes(b []byte) {
	e.number(uint64(len(b)))
	e.data = append(e.data, b...)
}

func (e *encoder) version(v Version, flags byte) {
	switch {
	case !v.Exists():
		e.data = append(e.data, flags)
		return
	case v == e.previous:
		e.data = append(e.data, flags|repeats)
		return
	}
	e.data = binary.AppendVarint(append(e.data, flags|byte(v.State)), int64(v.Timestamp-e.previous.Timestamp))
	if v.State != Live {
		e.number(uint64(v.Time))
	}
	if v.State == Expiring {
		e.number(uint64(v.TTL))
	}
	e.previous = v
}

// decoder reads what encoder wrote. Once data runs out it gives zeros, and err is set.
type decoder struct {
	data     []byte
	previous Version
	err      error
}

func (d *decoder) fail() { d.data, d.err = nil, errCorrupt }

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.data)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.data = d.data[size:]
	return n
}

func (d *decoder) bytes() []byte {
	size := d.number()
	if size > uint64(len(d.data)) {
		d.fail()
		return nil
	}
	b := d.data[:size:size]
	d.data = d.data[size:]
	return b
}

func (d *decoder) version() (v Version, tag uint64) {
	tag = d.number()
	if tag&repeats != 0 {
		return d.previous, tag
	}
	if v.State = State(tag & stateMask); !v.Exists() {
		return v, tag
	}
	zigzag := d.number()
	v.Timestamp = d.previous.Timestamp + Timestamp(zigzag>>1^-(zigzag&1))
	if v.State != Live {
		v.Time = Seconds(d.number())
	}
	if v.State == Expiring {
		v.TTL = int32(d.number())
	}
	d.previous = v
	return v, tag
}

// Append appends the bytes of a normalized row, without its Key.
func (r *Row) Append(data []byte) []byte {
	e := encoder{data: data}
	e.number(uint64(len(r.Clustering)))
	for _, value := range r.Clustering {
		e.bytes(value)
	}
	e.version(r.Marker, 0)
	e.version(r.Deletion, 0)
	for i := range r.Cells {
		cell := &r.Cells[i]
		if len(cell.Path) == 0 {
			e.version(cell.Version, 0)
			e.number(uint64(cell.Column))
		} else {
			e.version(cell.Version, hasPath)
			e.number(uint64(cell.Column))
			e.bytes(cell.Path)
			e.bytes(cell.Element)
		}
		e.bytes(cell.Value)
	}
	return e.data
}

// Decode sets r to the row with this key and these bytes, which it goes on referring to. It reuses r's memory.
func (r *Row) Decode(key, data []byte) error {
	d := decoder{data: data}
	r.Key, r.Clustering, r.Cells = key, r.Clustering[:0], r.Cells[:0]
	for count := d.number(); count > 0 && d.err == nil; count-- {
		r.Clustering = append(r.Clustering, d.bytes())
	}
	r.Marker, _ = d.version()
	r.Deletion, _ = d.version()
	for len(d.data) > 0 {
		r.Cells = append(r.Cells, Cell{})
		cell := &r.Cells[len(r.Cells)-1]
		var tag uint64
		cell.Version, tag = d.version()
		cell.Column = ColumnID(d.number())
		if tag&hasPath != 0 {
			cell.Path, cell.Element = d.bytes(), d.bytes()
		}
		cell.Value = d.bytes()
	}
	return d.err
}

// Append appends the bytes of a range tombstone, without its End.
func (r RangeTombstone) Append(data []byte) []byte {
	e := encoder{data: data}
	e.bytes(r.Start)
	e.version(r.Deletion, 0)
	return e.data
}

// DecodeRange returns the range tombstone with this end and these bytes, which it goes on referring to.
func DecodeRange(end, data []byte) (RangeTombstone, error) {
	d := decoder{data: data}
	r := RangeTombstone{Slice: Slice{Start: d.bytes(), End: end}}
	r.Deletion, _ = d.version()
	return r, d.err
}

// AppendBinary appends the bytes of a normalized mutation. It never fails.
func (m *Mutation) AppendBinary(data []byte) ([]byte, error) {
	e := encoder{data: data}
	for _, n := range []uint64{uint64(m.Table), m.Epoch, uint64(m.Created), uint64(m.Key.Token)} {
		e.number(n)
	}
	e.bytes(m.Key.Bytes)
	e.version(m.Deletion, 0)
	part := m.Static.Append(nil)
	e.bytes(part)
	e.number(uint64(len(m.Ranges)))
	for _, r := range m.Ranges {
		part = r.Append(part[:0])
		e.bytes(r.End)
		e.bytes(part)
	}
	for i := range m.Rows {
		part = m.Rows[i].Append(part[:0])
		e.bytes(m.Rows[i].Key)
		e.bytes(part)
	}
	return e.data, nil
}

// Decode sets m to the mutation with these bytes, which it goes on referring to.
func (m *Mutation) Decode(data []byte) error {
	d := decoder{data: data}
	*m = Mutation{Table: StorageID(d.number()), Epoch: d.number(), Created: Seconds(d.number())}
	m.Key = Key{Token: int64(d.number()), Bytes: d.bytes()}
	m.Deletion, _ = d.version()
	if err := m.Static.Decode(nil, d.bytes()); err != nil {
		return err
	}
	for range d.number() {
		r, err := DecodeRange(d.bytes(), d.bytes())
		if err != nil {
			return err
		}
		m.Ranges = append(m.Ranges, r)
	}
	for len(d.data) > 0 {
		var row Row
		if err := row.Decode(d.bytes(), d.bytes()); err != nil {
			return err
		}
		m.Rows = append(m.Rows, row)
	}
	return d.err
}

// Clone returns a copy of r that shares no memory with it.
func (r *Row) Clone() *Row {
	data := r.Append(slices.Clip(r.Key))
	clone := new(Row)
	_ = clone.Decode(data[:len(r.Key):len(r.Key)], data[len(r.Key):]) // What Append wrote always decodes.
	return clone
}
