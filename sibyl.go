// Package sibyl runs a Cassandra-compatible database inside a Go program.
//
// Start returns a node that is ready for any Cassandra driver:
//
//	node, err := sibyl.Start(ctx, sibyl.Config{DataDir: "data", Port: 9042})
//	if err != nil {
//		return err
//	}
//	defer node.Close()
//	cluster := gocql.NewCluster(node.Addr().String())
//
// For tests, package sibyltest does this in one line.
package sibyl

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/sibyldb/sibyl/internal/admin"
	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/advisor/rules"
	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/coordinator"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/query"
	"github.com/sibyldb/sibyl/internal/query/system"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/script"
	"github.com/sibyldb/sibyl/internal/server"
	"github.com/sibyldb/sibyl/internal/storage"
)

// drainTimeout is how long Close lets requests in flight go on before it cancels them.
const drainTimeout = 5 * time.Second

// Node is a running server. It is safe for concurrent use.
type Node struct {
	addr   netip.AddrPort
	store  *storage.Store
	server *server.Server

	stop       context.CancelFunc
	background sync.WaitGroup
	serveErr   error
	done       chan struct{}
	close      func() error
}

// Start opens the node's data, applies Config.Init and begins to serve. The
// port opens last, so a client that connects finds the node ready. Ctx bounds
// only the start; Close stops the node.
func Start(ctx context.Context, config Config) (*Node, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	bind, addresses, err := config.addresses(ctx)
	if err != nil {
		return nil, err
	}
	scripts, err := config.scripts()
	if err != nil {
		return nil, err
	}
	store, err := storage.Open(config.storage())
	if err != nil {
		return nil, err
	}
	n := &Node{store: store, done: make(chan struct{})}
	if err := n.start(ctx, config, bind, addresses, scripts); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return n, nil
}

func (n *Node) start(ctx context.Context, config Config, bind netip.AddrPort, addresses metadata.Addresses, scripts []script.File) error {
	log, err := metadata.Open(n.store, metadata.Identity{ClusterName: config.ClusterName, Datacenter: config.Datacenter, Rack: config.Rack})
	if err != nil {
		return err
	}
	catalog := func() *schema.Catalog { return log.State().Catalog }
	sweeper := storage.NewSweeper(n.store, storage.SweepPolicy{
		Catalog: catalog,
		Now:     func() mutation.Seconds { return mutation.Seconds(config.Now().Unix()) },
		Horizon: coordinator.PurgeHorizon,
	})
	engine := &query.Engine{
		Metadata:    log,
		Coordinator: coordinator.New(n.store, log.Self()),
		Node:        &system.Node{ID: log.Self().ID, Addresses: addresses, Started: time.Now()},
		// Drivers stamp their writes with the real time, so ours must follow it even when config.Now does not.
		Timestamps: coordinator.NewClock(time.Now),
		Now:        config.Now,
		Procedures: admin.Procedures(catalog, n.store, sweeper),
		Advise:     advise,
	}
	if err := admin.Initialize(ctx, engine, n.store, scripts); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(bind))
	if err != nil {
		return fmt.Errorf("cannot open the CQL port: %w", err)
	}
	n.addr = netip.AddrPortFrom(bind.Addr(), listener.Addr().(*net.TCPAddr).AddrPort().Port())
	engine.Node.Addresses.RPC = netip.AddrPortFrom(addresses.RPC.Addr(), n.addr.Port())
	n.server = server.New(engine, server.Config{Logger: config.Logger, MemoryBudget: config.Memory / serverShare})
	engine.Node.Prepared = n.server.Prepared

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	n.stop, n.close = stop, sync.OnceValue(n.shutDown)
	n.background.Go(func() { sweeper.Run(running) })
	n.background.Go(func() {
		defer close(n.done)
		n.serveErr = n.server.Serve(listener)
	})
	return nil
}

// advise reviews the object that a schema change made or altered.
func advise(state *metadata.State, change schema.Change) []string {
	nodes := make([]evidence.Node, len(state.Cluster.Nodes))
	for i, node := range state.Cluster.Nodes {
		nodes[i] = evidence.Node{Datacenter: node.Datacenter, Rack: node.Rack}
	}
	return rules.Warnings(state.Catalog, nodes, change)
}

// Addr returns the address and port on which the node takes CQL clients.
func (n *Node) Addr() netip.AddrPort { return n.addr }

// Done is closed when the node no longer takes clients: after Close, or after a failure, which Close then returns.
func (n *Node) Done() <-chan struct{} { return n.done }

// Close answers the requests in flight, ends all connections and releases the data folder. It may be called again.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	// A request that is cancelled at the timeout was never acknowledged, so nothing is lost by that.
	_ = n.server.Shutdown(ctx)
	n.stop()
	n.background.Wait()
	return errors.Join(n.serveErr, n.store.Close())
}
