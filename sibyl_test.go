package sibyl

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sibyldb/sibyl/internal/platform"
)

const createKeyspace = "CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setup is a node's configuration and the disk that it runs on.
type setup struct {
	Config
	disk vfs.FS
}

func onDisk(disk vfs.FS, initCQL string) setup {
	return setup{Config{DataDir: "/var/data", Memory: minMemory, InitCQL: initCQL}, disk}
}

func (s setup) start(t *testing.T) (*Node, error) {
	return Start(platform.With(t.Context(), platform.Platform{Disk: s.disk}), s.Config)
}

// testNode is a node and a driver that is connected to it.
type testNode struct {
	t       *testing.T
	node    *Node
	session *gocql.Session
}

func startNode(t *testing.T, config setup) *testNode {
	t.Helper()
	node, err := config.start(t)
	must(t, err)
	cluster := gocql.NewCluster(node.Addr().String())
	cluster.NumConns, cluster.ProtoVersion, cluster.WriteCoalesceWaitTime, cluster.Timeout = 1, 4, 0, time.Minute
	// A lone node always agrees with itself, and one that has stopped never will.
	cluster.MaxWaitSchemaAgreement = time.Millisecond
	session, err := cluster.CreateSession()
	if err != nil {
		t.Fatal(errors.Join(err, node.Close()))
	}
	return &testNode{t, node, session}
}

func (n *testNode) stop() {
	n.t.Helper()
	n.session.Close()
	must(n.t, n.node.Close())
}

func (n *testNode) exec(statement string) {
	n.t.Helper()
	must(n.t, n.session.Query(statement).Exec())
}

// column returns all the values of a query for one column.
func column[T any](t *testing.T, query *gocql.Query) (values []T) {
	t.Helper()
	iter := query.Iter()
	for value := new(T); iter.Scan(value); value = new(T) {
		values = append(values, *value)
	}
	must(t, iter.Close())
	return values
}

func requireRefusal(t *testing.T, config setup, phrase string) {
	t.Helper()
	node, err := config.start(t)
	if err == nil {
		must(t, node.Close())
	}
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want an error with %q", err, phrase)
	}
}

func TestConfigErrors(t *testing.T) {
	for phrase, config := range map[string]Config{
		"choose either a data folder":         {},
		"or to run in memory":                 {InMemory: true, DataDir: t.TempDir()},
		"port 65536 is not between":           {InMemory: true, Port: 65536},
		"below the least, 64 MiB":             {InMemory: true, Memory: 1 << 20},
		"broadcast address cannot be 0.0.0.0": {InMemory: true, BroadcastAddress: "0.0.0.0"},
		"absent.cql":                          {InMemory: true, Init: []string{"absent.cql"}},
		"InitCQL: the statement at line 2":    {InMemory: true, InitCQL: createKeyspace + "\nTRUNCATE k.absent"},
	} {
		requireRefusal(t, setup{Config: config}, phrase)
	}
}

func TestOnlyLoopbackIsAllowedByDefault(t *testing.T) {
	for _, config := range []Config{{Listen: "192.0.2.1"}, {Listen: "0.0.0.0"}, {Listen: "127.0.0.1", RPCAddress: "::"}} {
		if _, err := config.addresses(t.Context()); !errors.Is(err, ErrInsecure) {
			t.Errorf("%+v gave %v", config, err)
		}
		config.Insecure = true
		_, err := config.addresses(t.Context())
		must(t, err)
	}
}

func TestAFailedStartReleasesTheFolder(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	config := onDisk(vfs.NewMem(), createKeyspace)
	busy, moved := config, config
	busy.Port, moved.Datacenter = taken.Addr().(*net.TCPAddr).Port, "elsewhere"
	requireRefusal(t, busy, "cannot open the CQL port")
	requireRefusal(t, moved, `cannot be changed to "elsewhere"`)

	n := startNode(t, config)
	n.stop()
	<-n.node.Done()
	must(t, n.node.Close())
}
