package protocol

import (
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/sibyldb/sibyl/internal/cql"
)

// The lengths that stand for a value without bytes.
const (
	nullLength  = -1
	unsetLength = -2
)

// decoder reads the protocol's basic notations from a body. After its first
// error it yields zero values, so callers check once, at the end, and in loops.
type decoder struct {
	version Version
	rest    []byte
	err     error
}

// newDecoder returns a decoder that has passed over e's custom payload, for which Sibyl has no use.
func newDecoder(e *Envelope) decoder {
	d := decoder{version: e.Version, rest: e.Body}
	if e.flags&flagCustomPayload == 0 {
		return d
	}
	if e.Version < V4 {
		d.fail("Received frame with CUSTOM_PAYLOAD flag for native protocol version < 4")
	}
	for n := d.short(); n > 0 && d.err == nil; n-- {
		d.string()
		d.bytes()
	}
	return d
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.rest, d.err = nil, violation(format, args...)
	}
}

func (d *decoder) take(n int) []byte {
	if n < 0 || n > len(d.rest) {
		d.fail("Not enough bytes in the message: a field needs %d, and %d are left", n, len(d.rest))
		return nil
	}
	field := d.rest[:n:n]
	d.rest = d.rest[n:]
	return field
}

func (d *decoder) byte() byte {
	if field := d.take(1); field != nil {
		return field[0]
	}
	return 0
}

func (d *decoder) short() int {
	if field := d.take(2); field != nil {
		return int(binary.BigEndian.Uint16(field))
	}
	return 0
}

func (d *decoder) int() int {
	if field := d.take(4); field != nil {
		return int(int32(binary.BigEndian.Uint32(field)))
	}
	return 0
}

func (d *decoder) long() int64 {
	if field := d.take(8); field != nil {
		return int64(binary.BigEndian.Uint64(field))
	}
	return 0
}

func (d *decoder) shortBytes() []byte { return d.take(d.short()) }

func (d *decoder) bytes() []byte {
	if n := d.int(); n >= 0 {
		return d.take(n)
	}
	return nil
}

func (d *decoder) string() []byte     { return d.text(d.short()) }
func (d *decoder) longString() []byte { return d.text(d.int()) }

func (d *decoder) text(n int) []byte {
	text := d.take(n)
	if !utf8.Valid(text) {
		d.fail("Cannot decode string as UTF8")
	}
	return text
}

// value reads a bound value: nil for null, or cql.Unset.
func (d *decoder) value() []byte {
	switch n := d.int(); {
	case n >= 0:
		return d.take(n)
	case n == nullLength || d.version < V4:
	case n == unsetLength:
		return cql.Unset
	default:
		d.fail("Invalid ByteBuf length %d for a value", n)
	}
	return nil
}

func (d *decoder) consistency() cql.Consistency {
	level := cql.Consistency(d.short())
	if !level.IsValid() {
		d.fail("Unknown code %d for a consistency level", uint16(level))
	}
	return level
}

func appendShort(dst []byte, n int) []byte { return binary.BigEndian.AppendUint16(dst, uint16(n)) }
func appendInt(dst []byte, n int) []byte   { return binary.BigEndian.AppendUint32(dst, uint32(n)) }

func appendShortBytes(dst, data []byte) []byte { return append(appendShort(dst, len(data)), data...) }
func appendBytes(dst, data []byte) []byte      { return append(appendInt(dst, len(data)), data...) }

// appendString cuts text, between characters, to what its length can count.
// Messages quote the client's input, so they can be of any length.
func appendString(dst []byte, text string) []byte {
	if len(text) > math.MaxUint16 {
		end := math.MaxUint16
		for end > 0 && !utf8.RuneStart(text[end]) {
			end--
		}
		text = text[:end]
	}
	return append(appendShort(dst, len(text)), text...)
}

func appendStrings(dst []byte, texts ...string) []byte {
	texts = texts[:min(len(texts), math.MaxUint16)]
	dst = appendShort(dst, len(texts))
	for _, text := range texts {
		dst = appendString(dst, text)
	}
	return dst
}
