package protocol

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/sibyldb/sibyl/internal/cql"
)

var framings = []Framing{{}, {V3, ""}, {V4, ""}, {V4, LZ4}, {V4, Snappy}, {V5, ""}, {V5, LZ4}}

func envelope(version Version, flags byte, op Opcode, body []byte) []byte {
	return appendBytes([]byte{byte(version), flags, 0, 7, byte(op)}, body)
}

func unhex(text string) []byte {
	data, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		panic(err)
	}
	return data
}

func newTestReader(framing Framing, source io.Reader) (r *Reader, reserved *int) {
	reserved = new(int)
	r = NewReader(source, func(size int) error { *reserved += size; return nil })
	r.SetFraming(framing)
	return r, reserved
}

func TestFramingRoundTrips(t *testing.T) {
	sizes := []int{0, 1, minCompressedSize, idleBufferSize - headerSize, SmallBodySize + 1, maxPayloadSize - headerSize, maxPayloadSize, 300_000}
	rapid.Check(t, func(t *rapid.T) {
		framing := rapid.SampledFrom(framings[1:]).Draw(t, "framing")
		var bodies [][]byte
		var envelopes []byte
		for _, size := range rapid.SliceOfN(rapid.SampledFrom(sizes), 1, 5).Draw(t, "sizes") {
			pattern := rapid.SliceOfN(rapid.Byte(), 1, 600).Draw(t, "pattern")
			body := bytes.Repeat(pattern, size/len(pattern)+1)[:size]
			bodies, envelopes = append(bodies, body), append(envelopes, envelope(framing.Version, 0, OpQuery, body)...)
		}
		var source io.Reader = bytes.NewReader(framing.Append(nil, envelopes))
		if rapid.Bool().Draw(t, "short reads") {
			source = iotest.HalfReader(source)
		}
		r, _ := newTestReader(framing, source)
		var e Envelope
		for i, body := range bodies {
			if err := r.Read(&e); err != nil || e.Stream != 7 || !bytes.Equal(e.Body, body) {
				t.Fatalf("envelope %d: stream %d, %d bytes of %d, error %v", i, e.Stream, len(e.Body), len(body), err)
			}
		}
		if err := r.Read(&e); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last envelope: %v", err)
		}
	})
}

func TestSegmentThatCassandraAccepts(t *testing.T) {
	got := Framing{Version: V5}.Append(nil, envelope(V5, 0, OpOptions, nil))
	if want := unhex("090002a4c8c1050000070500000000a8b62d50"); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestReaderRefuses(t *testing.T) {
	segment := func(payload []byte) []byte { return appendSegment(nil, payload, "", true) }
	flip := func(data []byte, at int) []byte { data[at] ^= 1; return data }
	compressed := func(body []byte) []byte { return envelope(V4, flagCompressed, OpQuery, body) }
	v4, v5, tooLarge := Framing{Version: V4}, Framing{Version: V5}, make([]byte, MaxRequestSize-headerSize+1)
	tests := []struct {
		name    string
		framing Framing
		input   []byte
		code    cql.Code
		fatal   bool
		phrase  string
	}{
		{"old version", Framing{}, []byte{2}, cql.ProtocolError, true, "Invalid or unsupported protocol version (2)"},
		{"vendor's version", Framing{}, []byte{66}, cql.ProtocolError, true, "Invalid or unsupported protocol version (66)"},
		{"beta", Framing{}, envelope(6, 0, OpOptions, nil), cql.ProtocolError, true, "USE_BETA flag is unset"},
		{"beta asked for", Framing{}, envelope(6, flagBeta, OpOptions, nil), cql.ProtocolError, true, "unsupported protocol version (6)"},
		{"changed version", v4, envelope(V3, 0, OpOptions, []byte{1}), cql.ProtocolError, false, "Invalid message version"},
		{"response", v4, envelope(V4|responseBit, 0, OpOptions, nil), cql.ProtocolError, false, "Wrong protocol direction"},
		{"opcode", v4, envelope(V4, 0, 85, []byte{1, 2}), cql.ProtocolError, false, "Unknown opcode 85"},
		{"negative length", v4, unhex("0400000707 ffffffff"), cql.ProtocolError, true, "body length field: -1"},
		{"too large", v4, envelope(V4, 0, OpQuery, tooLarge), cql.Invalid, false, "Request is too big: length 16777217"},
		{"too large in segments", v5, v5.Append(nil, envelope(V5, 0, OpQuery, tooLarge)), cql.Invalid, false, "exceeds allowed maximum"},
		{"too large when plain", Framing{V4, LZ4}, LZ4.appendEnvelope(nil, envelope(V4, 0, OpQuery, tooLarge)), cql.Invalid, false, "too big"},
		{"LZ4 length", Framing{V4, LZ4}, compressed(unhex("00100000 00")), cql.ProtocolError, false, "Invalid uncompressed length"},
		{"LZ4 block", Framing{V4, LZ4}, compressed(unhex("00000020 7a7a7a")), cql.ProtocolError, false, "Cannot decompress"},
		{"Snappy length", Framing{V4, Snappy}, compressed(unhex("ffff7f 00")), cql.ProtocolError, false, "Invalid uncompressed length"},
		{"Snappy block", Framing{V4, Snappy}, compressed(unhex("20 7a7a7a")), cql.ProtocolError, false, "Cannot decompress"},
		{"header checksum", v5, flip(segment(envelope(V5, 0, OpOptions, nil)), 0), cql.ProtocolError, true, "CRC mismatch detected in frame header"},
		{"payload checksum", v5, flip(segment(envelope(V5, 0, OpOptions, nil)), 8), cql.ProtocolError, true, "CRC mismatch detected in frame body"},
		{"not self-contained", v5, segment(unhex("0500000707 00000032")), cql.ProtocolError, true, "ends within an envelope"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			next := test.framing.Append(nil, envelope(test.framing.Version, 0, OpOptions, nil))
			r, _ := newTestReader(test.framing, io.MultiReader(bytes.NewReader(test.input), bytes.NewReader(next)))
			var e Envelope
			err := r.Read(&e)
			checkError(t, err, test.code, test.phrase)
			if _, fatal := errors.AsType[*FatalError](err); fatal != test.fatal {
				t.Fatalf("fatal = %t", fatal)
			}
			if test.fatal {
				return
			}
			if err := r.Read(&e); err != nil || e.Opcode != OpOptions {
				t.Errorf("the next request is %s, %v", e.Opcode, err)
			}
		})
	}
}

func checkError(t *testing.T, err error, code cql.Code, phrase string) {
	t.Helper()
	if got, ok := errors.AsType[*cql.Error](err); !ok || got.Code != code || !strings.Contains(got.Message, phrase) {
		t.Fatalf("got %#v, want code %#x with %q", err, code, phrase)
	}
}

func TestMemoryFollowsBytesThatArrived(t *testing.T) {
	const arrived = 100_000
	claim := slices.Concat(unhex("0400000707 00f00000"), make([]byte, arrived))
	r, reserved := newTestReader(Framing{Version: V4}, bytes.NewReader(claim))
	if err := r.Read(new(Envelope)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatal(err)
	}
	if held := SmallBodySize + *reserved; held < arrived || held > 2*arrived {
		t.Errorf("%d bytes were reserved for the %d that arrived", held, arrived)
	}
}

func FuzzReader(f *testing.F) {
	for i, framing := range framings {
		f.Add(uint8(i), framing.Append(nil, envelope(max(framing.Version, V3), 0, OpQuery, bytes.Repeat([]byte("ab"), 300))), false)
	}
	f.Add(uint8(5), envelope(V5, 0, OpOptions, nil), true)
	f.Fuzz(func(t *testing.T, choice uint8, input []byte, checksummed bool) {
		framing := framings[int(choice)%len(framings)]
		if checksummed {
			input = appendSegment(nil, input[:min(len(input), maxPayloadSize)], framing.Compression, choice < 128)
		}
		r, _ := newTestReader(framing, bytes.NewReader(input))
		var e Envelope
		for {
			err := r.Read(&e)
			if !e.Version.isSupported() || len(e.Body) > maxExpansion*len(input) {
				t.Fatalf("version %d and a body of %d bytes from %d", e.Version, len(e.Body), len(input))
			}
			_, refused := errors.AsType[*cql.Error](err)
			if _, fatal := errors.AsType[*FatalError](err); fatal || err != nil && !refused {
				return
			}
		}
	})
}
