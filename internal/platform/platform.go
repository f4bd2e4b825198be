// Package platform is what a node runs on: a disk, a network and a clock.
//
// It travels in the context that starts a node. So sibyltest and the fault tests
// can replace any part, and the public API need not name them.
package platform

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sibyldb/sibyl/internal/cluster/transport"
)

// Platform holds the parts. One that is nil is the real thing.
type Platform struct {
	Disk vfs.FS
	// Network links the nodes, and ListenCQL opens the port for clients.
	Network   transport.Network
	ListenCQL func(netip.AddrPort) (net.Listener, error)
	// Wall is the time that writes are stamped with.
	Wall func() time.Time
}

type contextKey struct{}

// With returns a context in which nodes start on p.
func With(ctx context.Context, p Platform) context.Context {
	return context.WithValue(ctx, contextKey{}, p)
}

// From returns a context's platform, with every part set but Network: the real one needs the node's certificates.
func From(ctx context.Context) Platform {
	p, _ := ctx.Value(contextKey{}).(Platform)
	if p.Disk == nil {
		p.Disk = vfs.Default
	}
	if p.ListenCQL == nil {
		p.ListenCQL = func(addr netip.AddrPort) (net.Listener, error) { return net.Listen("tcp", addr.String()) }
	}
	if p.Wall == nil {
		p.Wall = time.Now
	}
	return p
}
