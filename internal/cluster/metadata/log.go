package metadata

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/storage"
)

// The groups of records that hold the metadata.
const (
	nodeRecords   = "node"
	schemaRecords = "schema"
)

// tokensPerNode is Cassandra's default num_tokens.
const tokensPerNode = 16

// Identity is what a node is told about itself. An empty field means what is
// stored or, in a new data folder, Cassandra's default.
type Identity struct{ ClusterName, Datacenter, Rack string }

// Command is a schema change, with all that its result depends on.
type Command struct {
	Statement string
	// Keyspace is the one in use by the client.
	Keyspace  string
	Timestamp mutation.Timestamp
	Seed      uuid.UUID
}

// Log puts commands in order and stores the state that they lead to. It is safe for concurrent use.
type Log struct {
	store *storage.Store
	self  Node
	state atomic.Pointer[State]

	mu        sync.Mutex
	listeners []func(schema.Change)
}

// header is the stored form of all but the catalog.
type header struct {
	Self    uuid.UUID `json:"self"`
	Epoch   uint64    `json:"epoch"`
	Cluster Cluster   `json:"cluster"`
}

// Open loads the stored metadata or, if there is none, founds a cluster of one.
func Open(store *storage.Store, identity Identity) (*Log, error) {
	l := &Log{store: store}
	records, err := store.Records(nodeRecords)
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return l, l.found(identity)
	}
	if err := l.load(records[0].Value); err != nil {
		return nil, fmt.Errorf("cannot read the stored schema: %w", err)
	}
	for _, fact := range []struct{ name, given, stored string }{
		{"cluster name", identity.ClusterName, l.State().Cluster.Name},
		{"datacenter", identity.Datacenter, l.self.Datacenter},
		{"rack", identity.Rack, l.self.Rack},
	} {
		if fact.given != "" && fact.given != fact.stored {
			return nil, fmt.Errorf("this node's %s is %q and cannot be changed to %q", fact.name, fact.stored, fact.given)
		}
	}
	return l, nil
}

func (l *Log) found(identity Identity) error {
	l.self = Node{ID: uuid.New(), Datacenter: cmp.Or(identity.Datacenter, "datacenter1"), Rack: cmp.Or(identity.Rack, "rack1")}
	const spacing = 1 << 64 / tokensPerNode
	for token := math.MinInt64 + 1 + rand.Int64N(spacing-1); len(l.self.Tokens) < tokensPerNode; token += spacing {
		l.self.Tokens = append(l.self.Tokens, token)
	}
	cluster := Cluster{ID: uuid.New(), Name: cmp.Or(identity.ClusterName, "Test Cluster"), Nodes: []Node{l.self}}
	return l.advance(&State{Epoch: 1, Cluster: cluster, Catalog: schema.NewCatalog()}, nil)
}

func (l *Log) load(headerBytes []byte) error {
	var h header
	if err := json.Unmarshal(headerBytes, &h); err != nil {
		return err
	}
	for _, node := range h.Cluster.Nodes {
		if node.ID == h.Self {
			l.self = node
		}
	}
	stored, err := l.store.Records(schemaRecords)
	if err != nil {
		return err
	}
	records := make([]schema.Record, len(stored))
	for i, record := range stored {
		records[i] = schema.Record(record)
	}
	catalog, err := schema.Load(records)
	l.state.Store(&State{Epoch: h.Epoch, Cluster: h.Cluster, Catalog: catalog})
	return err
}

// advance stores a new state, given the schema records that changed, and then makes it the current one.
func (l *Log) advance(state *State, changed []schema.Record) error {
	headerBytes, err := json.Marshal(header{Self: l.self.ID, Epoch: state.Epoch, Cluster: state.Cluster})
	if err != nil {
		return err
	}
	groups := map[string][]storage.Record{nodeRecords: {{Key: "header", Value: headerBytes}}}
	for _, record := range changed {
		groups[schemaRecords] = append(groups[schemaRecords], storage.Record(record))
	}
	if err := l.store.PutRecords(groups); err != nil {
		return err
	}
	l.state.Store(state)
	return nil
}

// State returns the current metadata.
func (l *Log) State() *State { return l.state.Load() }

// Self returns this node.
func (l *Log) Self() *Node { return &l.self }

// OnSchemaChange has listener told, in order, of each change that clients should hear of. It must not block.
func (l *Log) OnSchemaChange(listener func(schema.Change)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listeners = append(l.listeners, listener)
}

// Submit applies a command. When it returns, the result is on disk and current.
func (l *Log) Submit(command Command) (schema.Change, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.State()
	catalog, change, err := old.apply(command)
	if err != nil || catalog == old.Catalog {
		return change, err
	}
	changed, err := catalog.Diff(old.Catalog)
	if err != nil {
		return change, err
	}
	if err := l.advance(&State{Epoch: old.Epoch + 1, Cluster: old.Cluster, Catalog: catalog}, changed); err != nil {
		return change, err
	}
	if change.Action != "" {
		for _, listener := range l.listeners {
			listener(change)
		}
	}
	return change, nil
}

func (s *State) apply(command Command) (*schema.Catalog, schema.Change, error) {
	parsed, err := syntax.Parse(command.Statement)
	if err != nil {
		return nil, schema.Change{}, err
	}
	statement, ok := parsed.(syntax.SchemaChange)
	if !ok {
		return nil, schema.Change{}, fmt.Errorf("%T is not a schema change", parsed)
	}
	datacenters := map[string]int{}
	for _, node := range s.Cluster.Nodes {
		datacenters[node.Datacenter]++
	}
	return s.Catalog.Apply(statement, schema.Context{
		Keyspace: command.Keyspace, Timestamp: command.Timestamp, Seed: command.Seed, Datacenters: datacenters,
	})
}
