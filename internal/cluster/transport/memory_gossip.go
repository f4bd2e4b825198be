package transport

import (
	"bytes"
	"context"
	"log"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"
)

// packetDepth bounds the gossip packets that wait to be read. Others are lost, as with UDP.
const packetDepth = 256

// memoryGossip is a GossipSocket on a Memory network.
type memoryGossip struct {
	host    memoryHost
	addr    netip.AddrPort
	packets chan *memberlist.Packet
	streams chan net.Conn
	// ctx ends on Shutdown.
	ctx    context.Context
	cancel context.CancelFunc
}

func (h memoryHost) ListenGossip(addr netip.AddrPort, _ *log.Logger) (GossipSocket, netip.AddrPort, error) {
	g := &memoryGossip{host: h, packets: make(chan *memberlist.Packet, packetDepth), streams: make(chan net.Conn)}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	var err error
	if g.addr, err = h.bind(addr.Port(), g); err != nil {
		g.cancel()
		return nil, addr, err
	}
	return g, g.addr, nil
}

func (g *memoryGossip) PacketCh() <-chan *memberlist.Packet { return g.packets }
func (g *memoryGossip) StreamCh() <-chan net.Conn           { return g.streams }

func (g *memoryGossip) Shutdown() error {
	g.cancel()
	g.host.unbind(g.addr, g)
	return nil
}

func (g *memoryGossip) WriteTo(packet []byte, addr string) (time.Time, error) {
	to, err := netip.ParseAddrPort(addr)
	if err != nil {
		return time.Time{}, err
	}
	if g.ctx.Err() != nil {
		return time.Time{}, net.ErrClosed
	}
	packet = bytes.Clone(packet)
	g.host.carry(cableOf(g.host.addr, to.Addr()), func() {
		g.host.mu.Lock()
		defer g.host.mu.Unlock()
		if other, ok := g.host.ports[to].(*memoryGossip); ok {
			select {
			case other.packets <- &memberlist.Packet{Buf: packet, From: net.UDPAddrFromAddrPort(g.addr), Timestamp: time.Now()}:
			default:
			}
		}
	})
	return time.Now(), nil
}

// Dial returns a connection that suffers no faults, like one whose losses TCP makes good. It lasts for one brief exchange.
func (g *memoryGossip) Dial(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
	other, err := reach[*memoryGossip](ctx, g.host, addr)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	select {
	case other.streams <- far:
		return near, nil
	case <-other.ctx.Done():
		return nil, errRefused(addr)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
