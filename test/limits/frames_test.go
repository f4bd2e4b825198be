package limits_test

import (
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"

	"github.com/sibyldb/sibyl/sibyltest"
)

const (
	headerSize                            = 9
	opError, opStartup, opQuery, opResult = 0, 1, 7, 8
)

// ask sends one request of protocol version 4, and returns the opcode and body of the reply.
func ask(t *testing.T, conn net.Conn, compressed bool, opcode byte, body []byte) (byte, string) {
	t.Helper()
	header := binary.BigEndian.AppendUint32([]byte{4, 0, 0, 1, opcode}, uint32(len(body)))
	if compressed {
		header[1] = 1
	}
	if _, err := conn.Write(slices.Concat(header, body)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadFull(conn, header); err != nil {
		t.Fatal(err)
	}
	reply := make([]byte, binary.BigEndian.Uint32(header[5:]))
	if _, err := io.ReadFull(conn, reply); err != nil {
		t.Fatal(err)
	}
	return header[4], string(reply)
}

// queryOfSize returns the body of a QUERY that is size bytes long with its header.
func queryOfSize(size int) []byte {
	const text, parameters = "SELECT key FROM system.local", "\x00\x01\x00"
	length := size - headerSize - 4 - len(parameters)
	return append(binary.BigEndian.AppendUint32(nil, uint32(length)), text+strings.Repeat(" ", length-len(text))+parameters...)
}

func TestRequestSize(t *testing.T) {
	const limit = 16 << 20
	address := sibyltest.Start(t).Addr()
	for name, compress := range map[string]func([]byte) []byte{
		"":       func(plain []byte) []byte { return plain },
		"snappy": func(plain []byte) []byte { return s2.EncodeSnappy(nil, plain) },
		"lz4": func(plain []byte) []byte {
			block := make([]byte, lz4.CompressBlockBound(len(plain)))
			size, _ := lz4.CompressBlock(plain, block, nil)
			return append(binary.BigEndian.AppendUint32(nil, uint32(len(plain))), block[:size]...)
		},
	} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		options := []string{"CQL_VERSION", "3.0.0"}
		if name != "" {
			options = append(options, "COMPRESSION", name)
		}
		startup := []byte{0, byte(len(options) / 2)}
		for _, text := range options {
			startup = append(append(startup, 0, byte(len(text))), text...)
		}
		ask(t, conn, false, opStartup, startup)

		if opcode, reply := ask(t, conn, name != "", opQuery, compress(queryOfSize(limit+1))); opcode != opError || !strings.Contains(reply, "too big") {
			t.Errorf("%s, past the limit: %q", name, reply)
		}
		full := compress(queryOfSize(limit))
		if name != "" {
			if opcode, reply := ask(t, conn, true, opQuery, full[:16]); opcode != opError || !strings.Contains(reply, "Invalid uncompressed length") {
				t.Errorf("%s, a few bytes that claim to be many: %q", name, reply)
			}
		}
		if opcode, reply := ask(t, conn, name != "", opQuery, full); opcode != opResult {
			t.Errorf("%s, at the limit: %q", name, reply)
		}
	}
}
