package transport

import (
	"context"
	"io"
	"log"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"
)

// Network carries one node's traffic. TCP returns the real one, and Memory makes others within a process.
type Network interface {
	// ListenGossip binds an address for memberlist, and returns it with its port filled in.
	ListenGossip(addr netip.AddrPort, logger *log.Logger) (GossipSocket, netip.AddrPort, error)

	// listen binds an address, and returns it with its port filled in. Each stream goes to accept, which must not block.
	listen(addr netip.AddrPort, accept func(stream)) (io.Closer, netip.AddrPort, error)
	// dial opens a stream, which outlives ctx.
	dial(ctx context.Context, addr netip.AddrPort) (stream, error)
}

// GossipSocket is the part of a memberlist.Transport that depends on the network, with a dial that can be cancelled.
type GossipSocket interface {
	WriteTo(packet []byte, addr string) (time.Time, error)
	PacketCh() <-chan *memberlist.Packet
	Dial(ctx context.Context, addr netip.AddrPort) (net.Conn, error)
	StreamCh() <-chan net.Conn
	// Shutdown frees the address. Both channels must be drained until it returns.
	Shutdown() error
}

// stream carries a handshake each way, and then batches of frames from the node that dialled.
type stream interface {
	// send blocks while the other end lags. It does not keep the batch.
	send(batch []byte) error
	// receive returns a batch that the caller may keep.
	receive() ([]byte, error)
	// close never blocks, ends any send or receive, and may be called again.
	close()
}
