// Package clients checks that real drivers and cqlsh work with Sibyl on their
// default settings, both directly and from behind a port mapping.
//
// The gocql checks are ordinary tests. The other clients need their languages'
// tools, so they sit behind the build tag "clients", and the script run installs
// what they need. If SIBYL_TEST_CASSANDRA holds the host:port of a Cassandra
// node in datacenter1, every check runs against that node instead.
package clients

import (
	"crypto/rand"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
)

// A target tells a client where to find the tables of testdata/schema.cql.
type target struct {
	addr     netip.AddrPort
	keyspace string
}

// newTarget creates the tables in a new keyspace: on the server that the
// environment names, or else on the one whose address start returns.
func newTarget(t *testing.T, start func(*testing.T) string) target {
	t.Helper()
	address := os.Getenv("SIBYL_TEST_CASSANDRA")
	if address == "" {
		address = start(t)
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	must(t, err)
	addr := netip.AddrPortFrom(resolved.AddrPort().Addr().Unmap(), resolved.AddrPort().Port())
	to := target{addr, "clients_" + strings.ToLower(rand.Text())}

	admin := connectV2(t, target{addr: addr})
	must(t, admin.Query("CREATE KEYSPACE "+to.keyspace+
		" WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': 1}").Exec())
	t.Cleanup(func() { must(t, admin.Query("DROP KEYSPACE "+to.keyspace).Exec()) })

	session, schema := connectV2(t, to), readFile(t, "testdata/schema.cql")
	for _, span := range syntax.Split(schema) {
		must(t, session.Query(schema[span.Start:span.End]).Exec())
	}
	return to
}

func connectV2(t *testing.T, to target) *gocql.Session {
	t.Helper()
	cluster := gocql.NewCluster(to.addr.String())
	cluster.Keyspace = to.keyspace
	session, err := cluster.CreateSession()
	must(t, err)
	t.Cleanup(session.Close)
	return session
}

// eachRoute runs check straight at the server, then through a forwarder.
func eachRoute(t *testing.T, to target, check func(*testing.T, target)) {
	t.Run("direct", func(t *testing.T) { check(t, to) })
	t.Run("forwarded", func(t *testing.T) { check(t, target{forward(t, to.addr), to.keyspace}) })
}

// forward relays connections from a free loopback port to server until the test
// ends, and returns its own address. As behind a container's port mapping, that
// is not the address that the server advertises.
func forward(t *testing.T, server netip.AddrPort) netip.AddrPort {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	var relays sync.WaitGroup
	stop := make(chan struct{}) // t.Context would end before the clients have closed.
	t.Cleanup(func() {
		close(stop)
		listener.Close()
		relays.Wait()
	})
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { relay(t, client, server, stop) })
		}
	})
	return listener.Addr().(*net.TCPAddr).AddrPort()
}

// relay copies bytes both ways until either side hangs up or stop is closed.
func relay(t *testing.T, client net.Conn, server netip.AddrPort, stop <-chan struct{}) {
	defer client.Close()
	upstream, err := net.Dial("tcp", server.String())
	if err != nil {
		t.Errorf("forwarder: %v", err)
		return
	}
	defer upstream.Close()

	ended := make(chan struct{}, 2)
	pipe := func(dst, src net.Conn) {
		_, _ = io.Copy(dst, src) // A reset is one more way to hang up.
		ended <- struct{}{}
	}
	go pipe(upstream, client)
	go pipe(client, upstream)
	select {
	case <-ended:
	case <-stop:
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
