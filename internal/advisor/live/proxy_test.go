package live

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// The opcodes of the native protocol that the proxy looks at.
const (
	opError        = 0x00
	opStartup      = 0x01
	opAuthenticate = 0x03
	opQuery        = 0x07
	opAuthResponse = 0x0F
	opAuthSuccess  = 0x10
)

// proxy stands in front of a Sibyl server and makes it look like another one.
type proxy struct {
	tls *tls.Config
	// password, if set, is required of the user "ann".
	password string
	// renames are pairs of old and new text in the advisor's statements, which let ordinary tables play system ones.
	renames []string
	// refusals maps part of a statement to the code of the error that it gets.
	refusals map[string]uint32

	mu         sync.Mutex
	statements []string
}

// listen serves each connection to a new loopback port, whose address it returns.
func listen(t *testing.T, serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func (p *proxy) start(t *testing.T, backend string) string {
	return listen(t, func(client net.Conn) {
		if p.tls != nil {
			client = tls.Server(client, p.tls)
		}
		server, err := net.Dial("tcp", backend)
		if err != nil {
			return
		}
		defer server.Close()
		for request, ok := readFrame(client); ok; request, ok = readFrame(client) {
			if _, err := client.Write(p.answer(request, server)); err != nil {
				return
			}
		}
	})
}

// frame is a header of nine bytes and a body.
type frame []byte

func readFrame(conn net.Conn) (frame, bool) {
	header := make([]byte, 9)
	if _, err := io.ReadFull(conn, header); err != nil {
		return nil, false
	}
	body := make([]byte, binary.BigEndian.Uint32(header[5:]))
	_, err := io.ReadFull(conn, body)
	return append(header, body...), err == nil
}

func (f frame) with(body []byte) frame {
	return append(binary.BigEndian.AppendUint32(slices.Clone(f[:5]), uint32(len(body))), body...)
}

func (f frame) reply(opcode byte, body []byte) frame {
	return frame{f[0] | 0x80, 0, f[2], f[3], opcode}.with(body)
}

func (f frame) refuse(code uint32, message string) frame {
	return f.reply(opError, appendString(binary.BigEndian.AppendUint32(nil, code), message))
}

func appendString(b []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint16(b, uint16(len(text))), text...)
}

func (p *proxy) answer(request frame, server net.Conn) frame {
	opcode, body := request[4], request[9:]
	switch opcode {
	case opAuthResponse:
		if !bytes.Equal(body[4:], []byte("\x00ann\x00"+p.password)) {
			return request.refuse(0x0100, "refused "+string(body[4:]))
		}
		return request.reply(opAuthSuccess, make([]byte, 4))
	case opQuery:
		end := 4 + binary.BigEndian.Uint32(body)
		if text, ours := strings.CutPrefix(string(body[4:end]), signature); ours {
			p.mu.Lock()
			p.statements = append(p.statements, text)
			p.mu.Unlock()
			for part, code := range p.refusals {
				if strings.Contains(text, part) {
					return request.refuse(code, "not allowed")
				}
			}
			text = strings.NewReplacer(p.renames...).Replace(text)
			request = request.with(slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(text))), []byte(text), body[end:]))
		}
	}
	if _, err := server.Write(request); err != nil {
		return nil
	}
	response, _ := readFrame(server)
	if opcode == opStartup && p.password != "" {
		return request.reply(opAuthenticate, appendString(nil, "org.apache.cassandra.auth.PasswordAuthenticator"))
	}
	return response
}

// count returns how many of the advisor's requests held part.
func (p *proxy) count(part string) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, statement := range p.statements {
		if strings.Contains(statement, part) {
			n++
		}
	}
	return n
}

// selfSigned returns a certificate for 127.0.0.1 and db.test, and a PEM file that holds it and its key.
func selfSigned(t *testing.T) (tls.Certificate, string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"db.test"},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...)
	path := filepath.Join(t.TempDir(), "node.pem")
	must(t, os.WriteFile(path, text, 0o600))
	certificate, err := tls.X509KeyPair(text, text)
	must(t, err)
	return certificate, path
}
