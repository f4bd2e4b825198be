package gossip

import (
	"context"
	"io"
	"log"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/sibyldb/sibyl/internal/cluster/transport"
)

// Socket is a bound gossip address, for use by one Gossip. Until that starts, whatever arrives is turned away.
type Socket struct {
	inner  transport.GossipSocket
	addr   netip.AddrPort
	log    debugLog
	probes probes

	// started is set once memberlist reads packets and streams.
	started atomic.Bool
	packets chan *memberlist.Packet
	streams chan net.Conn

	// ctx ends on Close, and closes every connection.
	ctx    context.Context
	cancel context.CancelFunc
	// closed is closed when nothing more will be passed to memberlist, with err set.
	closed chan struct{}
	err    error
}

// Open binds an address, so that its port can be told to others before gossip starts. Port 0 picks a free one.
func Open(network transport.Network, listen netip.AddrPort) (*Socket, error) {
	s := &Socket{packets: make(chan *memberlist.Packet), streams: make(chan net.Conn), closed: make(chan struct{})}
	var err error
	if s.inner, s.addr, err = network.ListenGossip(listen, log.New(&s.log, "", 0)); err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	unbound := make(chan struct{})
	context.AfterFunc(s.ctx, func() {
		s.err = s.inner.Shutdown()
		close(unbound)
	})
	go s.forward(unbound)
	return s, nil
}

// Addr returns the address that is bound.
func (s *Socket) Addr() netip.AddrPort { return s.addr }

// Close frees the address. Gossip.Stop does so too, and it may be called again.
func (s *Socket) Close() error {
	s.cancel()
	<-s.closed
	return s.err
}

// forward passes what arrives to memberlist, while that runs.
func (s *Socket) forward(unbound <-chan struct{}) {
	defer close(s.closed)
	for {
		select {
		case packet := <-s.inner.PacketCh():
			offer(s, s.packets, packet)
		case c := <-s.inner.StreamCh():
			if c := s.track(c, false); !offer(s, s.streams, c) {
				_ = c.Close()
			}
		case <-unbound:
			return
		}
	}
}

func offer[T any](s *Socket, to chan<- T, arrival T) bool {
	if !s.started.Load() || s.ctx.Err() != nil {
		return false
	}
	select {
	case to <- arrival:
		return true
	case <-s.ctx.Done():
		return false
	}
}

// conn is a connection that is closed with its Socket.
type conn struct {
	net.Conn
	dialled bool
	untrack func() bool
}

func (s *Socket) track(c net.Conn, dialled bool) net.Conn {
	return &conn{Conn: c, dialled: dialled, untrack: context.AfterFunc(s.ctx, func() { _ = c.Close() })}
}

// Close lets the end that was dialled close first. It does so once it has acted on what it was sent, which the dialler then knows.
func (c *conn) Close() error {
	if c.dialled && c.SetReadDeadline(time.Now().Add(exchangeTimeout)) == nil {
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	c.untrack()
	return c.Conn.Close()
}

// wire is a Socket as memberlist sees it.
type wire struct {
	*Socket
	advertised netip.AddrPort
}

func (w wire) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return w.advertised.Addr().AsSlice(), int(w.advertised.Port()), nil
}

func (w wire) PacketCh() <-chan *memberlist.Packet { return w.packets }
func (w wire) StreamCh() <-chan net.Conn           { return w.streams }
func (w wire) Shutdown() error                     { return nil }

func (w wire) WriteTo(packet []byte, addr string) (time.Time, error) {
	w.probes.note(packet)
	if w.ctx.Err() != nil {
		return time.Time{}, net.ErrClosed
	}
	sent, err := w.inner.WriteTo(packet, addr)
	if w.ctx.Err() != nil {
		return sent, net.ErrClosed // On any other error a probe would go on.
	}
	return sent, err
}

func (w wire) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	to, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, err
	}
	if err := w.ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(w.ctx, timeout)
	defer cancel()
	c, err := w.inner.Dial(ctx, to)
	if err != nil {
		return nil, err
	}
	return w.track(c, true), c.SetDeadline(time.Now().Add(exchangeTimeout))
}

// debugLog passes memberlist's log to slog. Its errors are the everyday ones of peers that are down.
type debugLog struct{ to atomic.Pointer[slog.Logger] }

func (d *debugLog) Write(line []byte) (int, error) {
	if logger := d.to.Load(); logger != nil && logger.Enabled(context.Background(), slog.LevelDebug) {
		logger.Debug(strings.TrimSpace(string(line)))
	}
	return len(line), nil
}
