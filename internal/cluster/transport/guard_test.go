package transport

import (
	"bytes"
	"log"
	"log/slog"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/sibyldb/sibyl/internal/certs"
)

func TestGossipPacketsAreSealedOnTheWire(t *testing.T) {
	w := &world{TB: t}
	authority, err := certs.OpenAuthority(t.TempDir())
	w.expect(err, nil)
	node, err := certs.Node("db1")
	w.expect(err, nil)
	issued, err := authority.Issue(node, time.Hour)
	w.expect(err, nil)
	folder, err := certs.Open(issued.Dir, certs.Nodes, slog.New(slog.DiscardHandler))
	w.expect(err, nil)
	socket, addr, err := TCP(folder).ListenGossip(netip.AddrPortFrom(hostOf(1), 0), log.Default())
	w.expect(err, nil)
	defer func() { w.expect(socket.Shutdown(), nil) }()
	wire, err := net.Dial("udp", addr.String())
	w.expect(err, nil)
	defer wire.Close()

	rumour, sealed := []byte("a rumour"), make([]byte, 100)
	_, err = socket.WriteTo(rumour, wire.LocalAddr().String())
	w.expect(err, nil)
	size, err := wire.Read(sealed)
	if err != nil || bytes.Contains(sealed, rumour) {
		t.Fatalf("the wire carried %q, %v", sealed[:size], err)
	}
	for _, packet := range [][]byte{[]byte("not sealed"), sealed[:size]} {
		_, err = wire.Write(packet)
		w.expect(err, nil)
	}
	if packet := <-socket.PacketCh(); !bytes.Equal(packet.Buf, rumour) {
		t.Errorf("the first packet to get through was %q", packet.Buf)
	}
}
