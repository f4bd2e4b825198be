// Package wire writes and reads the fields of Sibyl's own binary formats.
// A number is a varint, and bytes follow their length.
package wire

import (
	"encoding/binary"
	"errors"
	"slices"
)

// ErrTruncated is a Decoder's error.
var ErrTruncated = errors.New("damaged data: it ends early")

// Encoder appends fields to Data.
type Encoder struct{ Data []byte }

// Uint appends a number.
func (e *Encoder) Uint(n uint64) { e.Data = binary.AppendUvarint(e.Data, n) }

// Int appends a number that may be negative.
func (e *Encoder) Int(n int64) { e.Data = binary.AppendVarint(e.Data, n) }

// Bool appends a flag.
func (e *Encoder) Bool(b bool) {
	if b {
		e.Uint(1)
	} else {
		e.Uint(0)
	}
}

// Bytes appends bytes.
func (e *Encoder) Bytes(b []byte) {
	e.Uint(uint64(len(b)))
	e.Data = append(e.Data, b...)
}

// Nested appends, as one field of bytes, what appendTo appends.
func (e *Encoder) Nested(appendTo func([]byte) []byte) {
	start := len(e.Data)
	e.Data = appendTo(e.Data)
	var length [binary.MaxVarintLen64]byte
	e.Data = slices.Insert(e.Data, start, binary.AppendUvarint(length[:0], uint64(len(e.Data)-start))...)
}

// Decoder takes fields off the front of Data. Once that runs out it gives zeros, and Err is set.
type Decoder struct {
	Data []byte
	Err  error
}

func (d *Decoder) fail() { d.Data, d.Err = nil, ErrTruncated }

// More reports whether any field is left.
func (d *Decoder) More() bool { return len(d.Data) > 0 }

// Uint takes a number.
func (d *Decoder) Uint() uint64 {
	if len(d.Data) > 0 && d.Data[0] < 0x80 {
		n := d.Data[0]
		d.Data = d.Data[1:]
		return uint64(n)
	}
	return d.long()
}

func (d *Decoder) long() uint64 {
	n, size := binary.Uvarint(d.Data)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.Data = d.Data[size:]
	return n
}

// Int takes a number that may be negative.
func (d *Decoder) Int() int64 {
	zigzag := d.Uint()
	return int64(zigzag>>1 ^ -(zigzag & 1))
}

// Bool takes a flag.
func (d *Decoder) Bool() bool { return d.Uint() != 0 }

// Count takes the number of items that follow, each at least a byte long.
func (d *Decoder) Count() int {
	n := d.Uint()
	if n > uint64(len(d.Data)) {
		d.fail()
		return 0
	}
	return int(n)
}

// Bytes takes bytes, which share memory with Data.
func (d *Decoder) Bytes() []byte {
	size := d.Count()
	b := d.Data[:size:size]
	d.Data = d.Data[size:]
	return b
}
