package protocol

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
)

// SmallBodySize is the most memory that a Reader gives a body without asking.
const SmallBodySize = 32 << 10

// FatalError is an error after which a connection's bytes cannot be told apart.
// The client should be sent it, and the connection closed.
type FatalError struct{ Err error }

func (e *FatalError) Error() string { return e.Err.Error() }
func (e *FatalError) Unwrap() error { return e.Err }

func fatal(format string, args ...any) error { return &FatalError{violation(format, args...)} }

// Reader splits a connection's bytes into requests. It is not safe for concurrent use.
type Reader struct {
	input    input
	segments *segmentReader // nil unless the envelopes are in segments
	source   io.Reader      // whichever of the two yields envelopes
	framing  Framing        // zero until the handshake is done
	reserve  func(size int) error
	header   [headerSize]byte

	segmentPermits Permits
}

// NewReader returns a Reader that reads source only when it has no whole request
// left. It calls reserve, which may block, before each step by which a body
// grows beyond SmallBodySize. A *cql.Error from it refuses that request alone.
func NewReader(source io.Reader, reserve func(size int) error) *Reader {
	r := &Reader{input: input{source: source, idle: new([idleBufferSize]byte)}, reserve: reserve}
	r.source = &r.input
	r.Limit(unlimited{}, unlimited{})
	return r
}

// SetFraming switches to the framing that STARTUP agreed on.
func (r *Reader) SetFraming(framing Framing) {
	r.framing = framing
	if framing.Version >= V5 {
		r.segments = &segmentReader{source: &r.input, compression: framing.Compression, permits: r.segmentPermits}
		r.source = r.segments
	}
}

// Read reads the next request into e, reusing e.Body.
//
// After a *cql.Error the request has been skipped and reading can go on, unless
// a *FatalError wraps it; either way, e has the version and stream to answer on.
// Any other error is that of the source, or of reserve.
func (r *Reader) Read(e *Envelope) error {
	*e = Envelope{Version: r.framing.Version, Body: e.Body[:0]}
	if e.Version == 0 {
		e.Version = V5
	}
	if err := r.readHeader(); err != nil {
		return err
	}
	if r.framing.Version == 0 {
		e.Version = Version(r.header[0] &^ responseBit)
	}
	e.flags, e.Stream, e.Opcode = r.header[1], int16(binary.BigEndian.Uint16(r.header[2:])), Opcode(r.header[4])

	length := bodyLength(r.header[:])
	if length < 0 {
		return fatal("Invalid value for envelope header body length field: %d", length)
	}
	if r.segments != nil && r.segments.selfContained && length > len(r.segments.unread) {
		return fatal("A self-contained segment ends within an envelope of %d bytes", length)
	}
	if refusal := r.check(e, length); refusal != nil {
		return r.skip(length, refusal)
	}
	// Like Cassandra, ignore the flag where no compression of bodies was agreed.
	if e.flags&flagCompressed != 0 && r.framing.compressesBodies() {
		return r.readCompressedBody(e, length)
	}
	var err error
	e.Body, err = r.readBody(e.Body, length)
	return err
}

// skip passes over the rest of a request that is refused, unless the cause ends the connection.
func (r *Reader) skip(rest int, cause error) error {
	if _, goesOn := cause.(*cql.Error); goesOn { //nolint:errorlint // One that is wrapped is fatal.
		if _, err := io.CopyN(io.Discard, r.source, int64(rest)); err != nil {
			return err
		}
	}
	return cause
}

// readHeader judges the version on its own, as the headers of others differ in length.
func (r *Reader) readHeader() error {
	if _, err := io.ReadFull(r.source, r.header[:1]); err != nil {
		return err
	}
	version := Version(r.header[0] &^ responseBit)
	if version.isSupported() || version == betaVersion {
		if _, err := io.ReadFull(r.source, r.header[1:]); err != nil || version != betaVersion {
			return err
		}
		if r.header[1]&flagBeta == 0 {
			return fatal("Beta version of the protocol used (%s-beta), but USE_BETA flag is unset", version)
		}
	}
	// Drivers match on these words, and then try a lower version.
	return fatal("Invalid or unsupported protocol version (%d); supported versions are (%s, %s, %s)", uint8(version), V3, V4, V5)
}

// check returns why the envelope whose header was just read must be skipped, or nil.
func (r *Reader) check(e *Envelope, length int) error {
	switch sent := Version(r.header[0]); {
	case sent&responseBit != 0:
		return violation("Wrong protocol direction (expected REQUEST, got RESPONSE) for opcode %d", uint8(e.Opcode))
	case e.Opcode.String() == "":
		return violation("Unknown opcode %d for a request", uint8(e.Opcode))
	case sent != e.Version:
		return violation("Invalid message version. Got %s but previous messages on this connection had version %s", sent, e.Version)
	}
	return checkSize(e.Version, length)
}

func checkSize(version Version, length int) error {
	switch {
	case length <= MaxRequestSize-headerSize:
		return nil
	case version >= V5:
		return cql.Invalidf("CQL Message of size %d bytes exceeds allowed maximum of %d bytes", length, MaxRequestSize)
	}
	return cql.Invalidf("Request is too big: length %d exceeds maximum allowed length %d.", int64(length)+headerSize, MaxRequestSize)
}

// readBody at most doubles body at each step, so that memory follows the bytes
// that have arrived, not the length that the client claims.
func (r *Reader) readBody(body []byte, length int) ([]byte, error) {
	for len(body) < length {
		have := len(body)
		step := min(length-have, max(have, SmallBodySize))
		if have > 0 {
			if err := r.reserve(step); err != nil {
				return nil, r.skip(length-have, err)
			}
		}
		body = slices.Grow(body, step)[:have+step]
		if _, err := io.ReadFull(r.source, body[have:]); err != nil {
			return nil, err
		}
	}
	return body, nil
}

func (r *Reader) readCompressedBody(e *Envelope, length int) error {
	scratch := segmentBuffers.Get().(*segmentBuffer)
	defer segmentBuffers.Put(scratch)
	stored, err := r.readBody(scratch[:0], length)
	if err != nil || length == 0 {
		return err
	}
	block, size, err := r.framing.Compression.openBody(stored)
	if err != nil {
		return err
	}
	if err := checkSize(e.Version, size); err != nil {
		return err
	}
	if size > SmallBodySize {
		if err := r.reserve(size - SmallBodySize); err != nil {
			return err
		}
	}
	e.Body = slices.Grow(e.Body, size)[:size]
	return r.framing.Compression.decompress(e.Body, block)
}
