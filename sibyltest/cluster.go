package sibyltest

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sibyldb/sibyl"
	"github.com/sibyldb/sibyl/internal/cluster/transport"
)

// Cluster is a running cluster. Its nodes talk to each other in memory, and open only their CQL ports.
//
// Each node has a loopback address of its own, from 127.0.20.1 up, and all share
// one free port, as drivers expect. macOS has only 127.0.0.1 unless it is given
// more (sudo ifconfig lo0 alias 127.0.20.1, and so on). There each node takes
// a port of its own on 127.0.0.1, and gocql, which tells nodes apart by their
// address, sends all requests to just one of them.
//
// A method that fails ends the test, so call it from the test's own goroutine.
type Cluster struct {
	t       testing.TB
	options []Option
	network *transport.Memory
	clock   clock
	port    uint16

	mu    sync.Mutex
	nodes []*Node
}

// WithDatacenters deals the nodes out to these datacenters in turn.
func WithDatacenters(names ...string) Option {
	return func(config *sibyl.Config) { config.Datacenter = deal(names, config) }
}

// WithRacks deals the nodes out to these racks in turn, whatever their datacenter. A name may be repeated.
func WithRacks(names ...string) Option {
	return func(config *sibyl.Config) { config.Rack = deal(names, config) }
}

func deal(names []string, config *sibyl.Config) string {
	if len(names) == 0 {
		return ""
	}
	return names[indexOf(config.Listen)%len(names)]
}

// StartCluster starts n nodes that are ready for clients, or fails the test.
func StartCluster(t testing.TB, n int, options ...Option) *Cluster {
	t.Helper()
	if n < 1 {
		t.Fatalf("sibyltest: a cluster cannot have %d nodes", n)
	}
	c := &Cluster{t: t, options: options, network: transport.NewMemory(0), port: reservePort(t)}
	t.Cleanup(c.stop)
	nodes := make([]*Node, n)
	for i := range nodes {
		nodes[i] = c.newNode(nil)
	}
	// Scripts run when the first node starts, and can name only the datacenters that it knows of by then.
	first, scripted := nodes[0], nodes[0].config
	postponed := (len(scripted.Init) > 0 || scripted.InitCQL != "") &&
		slices.ContainsFunc(nodes, func(node *Node) bool { return node.config.Datacenter != scripted.Datacenter })
	if postponed {
		first.config.Init, first.config.InitCQL = nil, ""
	}
	for _, node := range nodes {
		node.Restart()
	}
	if postponed {
		first.config.Init, first.config.InitCQL = scripted.Init, scripted.InitCQL
		first.Restart()
	}
	return c
}

// reservePort holds a port on 127.0.0.1, so that no other cluster picks it, even while this one's nodes are stopped.
func reservePort(t testing.TB) uint16 {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("sibyltest: %v", err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

func (c *Cluster) stop() {
	var stopping sync.WaitGroup
	for _, node := range c.Nodes() {
		stopping.Go(node.Stop)
	}
	stopping.Wait()
}

// AddNode starts another node, with the cluster's options and then these, and returns once it has
// joined and holds its data. As in any cluster, that needs all the others running and within reach.
func (c *Cluster) AddNode(options ...Option) *Node {
	c.t.Helper()
	node := c.newNode(options)
	node.Restart()
	return node
}

// Nodes returns the nodes, running or not, in the order in which they were added.
func (c *Cluster) Nodes() []*Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.nodes)
}

// Node returns one of Nodes.
func (c *Cluster) Node(i int) *Node { return c.Nodes()[i] }

// Addrs returns each node's address as host:port, as gocql.NewCluster takes them.
func (c *Cluster) Addrs() []string { return c.each((*Node).Addr) }

// Hosts returns each node's IP address.
func (c *Cluster) Hosts() []string { return c.each((*Node).Host) }

func (c *Cluster) each(describe func(*Node) string) (texts []string) {
	for _, node := range c.Nodes() {
		texts = append(texts, describe(node))
	}
	return texts
}

// Now returns the time on the clock that all nodes share.
func (c *Cluster) Now() time.Time { return c.clock.now() }

// Advance is Server.Advance for all nodes at once.
func (c *Cluster) Advance(d time.Duration) { c.clock.advance(d) }

// rewire cuts each link that has a node at either end that is cut off, and heals the others.
func (c *Cluster) rewire(node *Node, cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	node.cut = cut
	for _, other := range c.nodes {
		if other != node && (cut || other.cut) {
			c.network.Cut(node.host, other.host)
		} else {
			c.network.Heal(node.host, other.host)
		}
	}
}

// Nodes have the addresses 127.0.firstSubnet.1 to .254, and then those of the next subnet.
const (
	firstSubnet    = 20
	hostsPerSubnet = 254
)

func hostOf(index int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, 0, byte(firstSubnet + index/hostsPerSubnet), byte(1 + index%hostsPerSubnet)})
}

// indexOf undoes hostOf. It gives 0 for a server that is not in a cluster.
func indexOf(host string) int {
	addr, err := netip.ParseAddr(host)
	if err != nil || !addr.Is4() {
		return 0
	}
	bytes := addr.As4()
	return max(0, (int(bytes[2])-firstSubnet)*hostsPerSubnet+int(bytes[3])-1)
}
