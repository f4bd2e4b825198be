package sibyl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/script"
	"github.com/sibyldb/sibyl/internal/storage"
)

// Config describes a node. Either DataDir or InMemory must be set; all else has a default.
type Config struct {
	// DataDir is the folder that holds the node's data. It is created if need be.
	DataDir string
	// InMemory keeps the data in memory alone, so that it is gone when the node stops.
	InMemory bool

	// Listen is the node's address or host name. The default is 127.0.0.1.
	Listen string
	// Port is the CQL port. Zero picks a free one, which Node.Addr reports.
	Port int
	// RPCAddress is where clients are taken, if not on Listen. It may be 0.0.0.0.
	RPCAddress string
	// BroadcastAddress and BroadcastRPCAddress are what drivers are told in place of Listen and RPCAddress.
	BroadcastAddress, BroadcastRPCAddress string
	// Insecure allows an address other than loopback. Whoever can reach it can read and change all data.
	Insecure bool

	// ClusterName, Datacenter and Rack are fixed when the data is created. They
	// default to "Test Cluster", "datacenter1" and "rack1".
	ClusterName, Datacenter, Rack string

	// Init lists CQL files, or folders of *.cql files, that are applied before the
	// port opens. InitCQL is applied after them. Each statement runs once in the life of the data.
	Init    []string
	InitCQL string

	// Memory is the budget, in bytes, from which caches and buffers are sized. The default is DefaultMemory.
	Memory int64
	// Now is the clock for TTLs and for CQL's time functions. The default is time.Now.
	Now func() time.Time
	// Logger gets the node's messages. By default there are none.
	Logger *slog.Logger

	// disk replaces the real file system in tests.
	disk vfs.FS
}

// DefaultMemory is the default of Config.Memory. Memory is taken only as data and load need it.
const DefaultMemory = 1 << 30

const (
	minMemory = 64 << 20
	// Storage takes a half of the memory and the server an eighth. The rest is the garbage collector's room.
	storageShare = 2
	serverShare  = 8
)

// ErrInsecure is Start's error for an address other than loopback without Config.Insecure.
var ErrInsecure = errors.New("Sibyl has no logins or TLS, so whoever can reach that address could read and change all data")

func (c Config) complete() (Config, error) {
	c.Memory = cmp.Or(c.Memory, DefaultMemory)
	c.Listen = cmp.Or(c.Listen, "127.0.0.1")
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Now == nil {
		c.Now = time.Now
	}
	switch {
	case c.InMemory == (c.DataDir != ""):
		return c, errors.New("choose either a data folder or to run in memory")
	case c.Port < 0 || c.Port > math.MaxUint16:
		return c, fmt.Errorf("port %d is not between 0 and %d", c.Port, math.MaxUint16)
	case c.Memory < minMemory:
		return c, fmt.Errorf("a memory budget of %d bytes is below the least, %d MiB", c.Memory, minMemory>>20)
	case c.InMemory:
		c.disk, c.DataDir = vfs.NewMem(), "/"
	case c.disk == nil:
		c.disk = vfs.Default
	}
	var err error
	if !c.InMemory {
		c.DataDir, err = filepath.Abs(c.DataDir)
	}
	return c, err
}

func (c Config) storage() storage.Config {
	return storage.Config{Disk: c.disk, Dir: c.DataDir, Memory: c.Memory / storageShare, Logger: c.Logger}
}

func (c Config) scripts() ([]script.File, error) {
	files, err := script.Load(c.Init)
	if c.InitCQL != "" {
		files = append(files, script.File{Name: "InitCQL", Text: c.InitCQL})
	}
	return files, err
}

// addresses returns where to take clients, and what to tell them. The port to tell is not yet known.
func (c Config) addresses(ctx context.Context) (bind netip.AddrPort, addresses metadata.Addresses, err error) {
	rpc := cmp.Or(c.RPCAddress, c.Listen)
	var listen, bound, broadcast, told netip.Addr
	for _, setting := range []struct {
		name, host string
		addr       *netip.Addr
		binds      bool
		advertised bool
	}{
		{"listen address", c.Listen, &listen, true, false},
		{"RPC address", rpc, &bound, true, false},
		{"broadcast address", cmp.Or(c.BroadcastAddress, c.Listen), &broadcast, false, c.BroadcastAddress != ""},
		{"broadcast RPC address", cmp.Or(c.BroadcastRPCAddress, rpc), &told, false, c.BroadcastRPCAddress != ""},
	} {
		addr, err := resolve(ctx, setting.host)
		switch {
		case err != nil:
			return bind, addresses, fmt.Errorf("the %s: %w", setting.name, err)
		case setting.binds && !addr.IsLoopback() && !c.Insecure:
			return bind, addresses, fmt.Errorf("the %s %s is not a loopback address: %w", setting.name, setting.host, ErrInsecure)
		case setting.advertised && addr.IsUnspecified():
			return bind, addresses, fmt.Errorf("the %s cannot be %s, which no client can dial", setting.name, setting.host)
		}
		*setting.addr = addr
	}
	addresses = metadata.Addresses{Listen: listen, Broadcast: broadcast, RPC: netip.AddrPortFrom(told, 0)}
	return netip.AddrPortFrom(bound, uint16(c.Port)), addresses, nil
}

// resolve prefers IPv4, as net.Listen does.
func resolve(ctx context.Context, host string) (netip.Addr, error) {
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return netip.Addr{}, err
	}
	return addrs[max(0, slices.IndexFunc(addrs, func(a netip.Addr) bool { return a.Unmap().Is4() }))].Unmap(), nil
}
