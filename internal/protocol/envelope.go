// Package protocol reads the requests and writes the responses of Cassandra's
// native protocol, versions 3 to 5. It knows bytes only, and trusts none of them.
//
// Every message is an envelope. Its numbers are big-endian, and the top bit of
// the version is set in a response:
//
//	+---------+-------+-----------+--------+-----------+------+
//	| version | flags | stream: 2 | opcode | length: 4 | body |
//	+---------+-------+-----------+--------+-----------+------+
//
// Before version 5, envelopes follow one another bare, and a flag says that a
// body is compressed: with Snappy as one block, with LZ4 as the plain length in
// four bytes and then one block.
//
// In version 5, all envelopes after the answer to STARTUP travel in segments,
// whose numbers are little-endian:
//
//	+----------------+----------+---------+----------+
//	| header: 3 or 5 | CRC24: 3 | payload | CRC32: 4 |
//	+----------------+----------+---------+----------+
//
//	header bits, plain:  length: 17 | self-contained: 1
//	            with LZ4: length: 17 | plain length: 17 | self-contained: 1
//
// A plain length of zero marks a payload that was left uncompressed. A
// self-contained segment holds whole envelopes; an envelope too long for one
// segment fills several that are not self-contained.
//
// Decoded requests point into the body that they came from, and responses are
// appended to the caller's buffer, so neither allocates for each value.
package protocol

import (
	"encoding/binary"
	"fmt"

	"github.com/sibyldb/sibyl/internal/cql"
)

const (
	headerSize = 9

	// MaxRequestSize bounds a request's envelope, before and after decompression.
	// It is the default of Cassandra's native_transport_max_frame_size.
	MaxRequestSize = 16 << 20
	// MaxResponseSize bounds a response's envelope. Drivers drop a connection that sends more.
	MaxResponseSize = 256 << 20
)

// Version is a version of the protocol.
type Version uint8

// The versions that Sibyl speaks.
const (
	V3 Version = 3
	V4 Version = 4
	V5 Version = 5
)

// betaVersion is refused in words of its own, which drivers know.
const betaVersion Version = 6

const responseBit = 0x80

func (v Version) String() string { return fmt.Sprintf("%d/v%[1]d", uint8(v)) }

func (v Version) isSupported() bool { return v >= V3 && v <= V5 }

// Opcode is the kind of a message.
type Opcode uint8

// The kinds of request.
const (
	OpStartup      Opcode = 0x01
	OpOptions      Opcode = 0x05
	OpQuery        Opcode = 0x07
	OpPrepare      Opcode = 0x09
	OpExecute      Opcode = 0x0A
	OpRegister     Opcode = 0x0B
	OpBatch        Opcode = 0x0D
	OpAuthResponse Opcode = 0x0F
)

const (
	opError        Opcode = 0x00
	opReady        Opcode = 0x02
	opAuthenticate Opcode = 0x03
	opSupported    Opcode = 0x06
	opResult       Opcode = 0x08
	opEvent        Opcode = 0x0C
	opAuthSuccess  Opcode = 0x10
)

var requestNames = [256]string{
	OpStartup: "STARTUP", OpOptions: "OPTIONS", OpQuery: "QUERY", OpPrepare: "PREPARE",
	OpExecute: "EXECUTE", OpRegister: "REGISTER", OpBatch: "BATCH", OpAuthResponse: "AUTH_RESPONSE",
}

// String returns the name of a kind of request, and is empty for any other opcode.
func (op Opcode) String() string { return requestNames[op] }

// The flags of an envelope.
const (
	flagCompressed    = 0x01
	flagTracing       = 0x02
	flagCustomPayload = 0x04
	flagWarnings      = 0x08
	flagBeta          = 0x10
)

// Envelope is one request, with its body decompressed but not yet decoded.
type Envelope struct {
	Version Version
	Stream  int16
	Opcode  Opcode
	Body    []byte
	flags   byte
}

// WantsTrace reports whether the client asked for the request to be traced.
func (e *Envelope) WantsTrace() bool { return e.flags&flagTracing != 0 }

// bodyLength returns the length field of the envelope that data starts with.
func bodyLength(data []byte) int { return int(int32(binary.BigEndian.Uint32(data[5:]))) }

func setBodyLength(data []byte, length int) { binary.BigEndian.PutUint32(data[5:], uint32(length)) }

// violation returns the error for bytes that break the protocol.
func violation(format string, args ...any) error {
	return cql.Errorf(cql.ProtocolError, format, args...)
}
