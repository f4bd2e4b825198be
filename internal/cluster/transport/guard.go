package transport

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// Guard stands between the real network and all that nodes say to each other. It logs what it turns away.
type Guard interface {
	// Accept wraps a socket that a peer has dialled, and does not block.
	Accept(socket net.Conn) net.Conn
	// Connect wraps a socket to a peer, or closes it.
	Connect(ctx context.Context, socket net.Conn) (net.Conn, error)
	// Seal and Unseal do the same for UDP packets.
	Seal(packet []byte) []byte
	Unseal(packet []byte, from net.Addr) ([]byte, bool)
}

// guardedCalls is a Guard as gRPC sees it. The credentials within answer for all but the handshakes.
type guardedCalls struct {
	credentials.TransportCredentials
	guard Guard
}

func guardCalls(guard Guard) guardedCalls { return guardedCalls{insecure.NewCredentials(), guard} }

func (g guardedCalls) Clone() credentials.TransportCredentials { return g }

func (g guardedCalls) ServerHandshake(socket net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return g.guard.Accept(socket), nil, nil
}

func (g guardedCalls) ClientHandshake(ctx context.Context, _ string, socket net.Conn) (net.Conn, credentials.AuthInfo, error) {
	guarded, err := g.guard.Connect(ctx, socket)
	return guarded, nil, err
}

// guardedGossip is the GossipSocket of the real network.
type guardedGossip struct {
	inner   *memberlist.NetTransport
	guard   Guard
	packets chan *memberlist.Packet
	streams chan net.Conn
	unbound chan struct{}
}

func guardGossip(inner *memberlist.NetTransport, guard Guard) *guardedGossip {
	g := &guardedGossip{inner, guard, make(chan *memberlist.Packet), make(chan net.Conn), make(chan struct{})}
	go g.forward()
	return g
}

func (g *guardedGossip) forward() {
	for {
		select {
		case packet := <-g.inner.PacketCh():
			var genuine bool
			if packet.Buf, genuine = g.guard.Unseal(packet.Buf, packet.From); genuine {
				g.packets <- packet
			}
		case socket := <-g.inner.StreamCh():
			g.streams <- g.guard.Accept(socket)
		case <-g.unbound:
			return
		}
	}
}

func (g *guardedGossip) PacketCh() <-chan *memberlist.Packet { return g.packets }
func (g *guardedGossip) StreamCh() <-chan net.Conn           { return g.streams }

func (g *guardedGossip) WriteTo(packet []byte, addr string) (time.Time, error) {
	return g.inner.WriteTo(g.guard.Seal(packet), addr)
}

func (g *guardedGossip) Dial(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
	socket, err := dialTCP(ctx, addr)
	if err != nil {
		return nil, err
	}
	return g.guard.Connect(ctx, socket)
}

func (g *guardedGossip) Shutdown() error {
	err := g.inner.Shutdown()
	g.unbound <- struct{}{} // It is taken once forward has nothing left in hand.
	return err
}
