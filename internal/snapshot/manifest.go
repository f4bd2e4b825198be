// Package snapshot keeps copies of a node's tables as they were at one moment, and restores them onto any cluster.
//
// A snapshot is a folder, which is whole once it has its name:
//
//	snapshots/TAG/manifest.json    the schema and roles, the ranges that the node held, and the list of files
//	snapshots/TAG/schema.cql       the schema again, for people
//	snapshots/TAG/store/           a Pebble checkpoint
//
// An automatic one, for TRUNCATE or DROP, has no folder until it is exported:
// the table's rows just stay in the store, under the storage id that was retired.
package snapshot

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cluster/ring"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/script"
	"github.com/sibyldb/sibyl/internal/storage"
)

const (
	manifestFile = "manifest.json"
	schemaFile   = "schema.cql"
	storeFolder  = "store"
)

// Label names a snapshot and says how long it lives.
type Label struct {
	Tag     string    `json:"tag"`
	Created time.Time `json:"created"`
	// Expires is zero for one that stays until it is cleared.
	Expires time.Time `json:"expires,omitzero"`
}

func newLabel(tag string, now time.Time, ttl time.Duration) Label {
	label := Label{Tag: tag, Created: now.UTC()}
	if ttl > 0 {
		label.Expires = label.Created.Add(ttl)
	}
	return label
}

// manifest describes one node's snapshot.
type manifest struct {
	Label
	Cluster     uuid.UUID  `json:"cluster"`
	Node        uuid.UUID  `json:"node"`
	SchemaEpoch uint64     `json:"schema_epoch"`
	Keyspaces   []keyspace `json:"keyspaces"`
	Roles       *Roles     `json:"roles,omitempty"`
	storage.Inventory
}

type keyspace struct {
	Name string `json:"name"`
	// Statements create the keyspace and then its user types.
	Statements []string `json:"statements"`
	// Ranges are those whose reads the node served. It may have had part of the data of others.
	Ranges []heldRange `json:"ranges"`
	Tables []table     `json:"tables"`
}

type heldRange struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// Replicas counts the nodes that held the range.
	Replicas int `json:"replicas"`
}

type table struct {
	Name    string             `json:"name"`
	Storage mutation.StorageID `json:"storage"`
	// Statements create the table and then its indexes and views.
	Statements []string `json:"statements"`
	Columns    []Column `json:"columns"`
	Bytes      int64    `json:"bytes"`
}

// newManifest describes a node's share of some tables, whose keyspaces must all be named. It lists no files yet.
func newManifest(label Label, state *metadata.State, node uuid.UUID, keyspaces []string, tables []*schema.Table) *manifest {
	m := &manifest{Label: label, Cluster: state.ClusterID, Node: node, SchemaEpoch: state.SchemaEpoch}
	for _, name := range keyspaces {
		defined := state.Catalog.Keyspace(name)
		k := keyspace{Name: name, Statements: defined.Recreate(), Ranges: heldRanges(state.Layout(defined).Read, node)}
		for _, t := range tables {
			if t.Keyspace == name {
				k.Tables = append(k.Tables, table{Name: t.Name, Storage: t.Storage, Statements: defined.RecreateTable(t), Columns: columnsOf(t)})
			}
		}
		m.Keyspaces = append(m.Keyspaces, k)
	}
	return m
}

// heldRanges also lists the ranges that have no replica at all, since nothing of those can be missing.
func heldRanges(placement *ring.Placement, node uuid.UUID) (held []heldRange) {
	for _, r := range placement.Ranges() {
		switch last := len(held) - 1; {
		case len(r.Replicas) > 0 && !ring.Includes(r.Replicas, node):
		case last >= 0 && held[last].Last+1 == r.First && held[last].Replicas == len(r.Replicas):
			held[last].Last = r.Last
		default:
			held = append(held, heldRange{r.First, r.Last, len(r.Replicas)})
		}
	}
	return held
}

func (m *manifest) tables() (tables []*table) {
	for _, k := range m.Keyspaces {
		for i := range k.Tables {
			tables = append(tables, &k.Tables[i])
		}
	}
	return tables
}

func (m *manifest) script() []byte {
	var statements []string
	for _, k := range m.Keyspaces {
		statements = append(statements, k.Statements...)
		for _, t := range k.Tables {
			statements = append(statements, t.Statements...)
		}
	}
	return []byte(strings.Join(statements, "\n\n") + "\n")
}

// sealed is the form of manifestFile. The checksum leaves out white space.
type sealed struct {
	Checksum string          `json:"checksum"`
	Snapshot json.RawMessage `json:"snapshot"`
}

func checksum(text json.RawMessage) (string, error) {
	var compact bytes.Buffer
	err := json.Compact(&compact, text)
	return fmt.Sprintf("%016x", xxhash.Sum64(compact.Bytes())), err
}

func (m *manifest) encode() ([]byte, error) {
	text, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	sum, err := checksum(text)
	if err != nil {
		return nil, err
	}
	return json.MarshalIndent(sealed{sum, text}, "", " ")
}

func decodeManifest(data []byte) (*manifest, error) {
	var s sealed
	if err := json.Unmarshal(data, &s); err != nil {
		return nil, err
	}
	if sum, err := checksum(s.Snapshot); err != nil || sum != s.Checksum {
		return nil, errors.New("its checksum is wrong")
	}
	m := new(manifest)
	return m, json.Unmarshal(s.Snapshot, m)
}

func readManifest(disk vfs.FS, dir string) (*manifest, error) {
	file, err := disk.Open(disk.PathJoin(dir, manifestFile))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(script.Decode(file))
	if err != nil {
		return nil, err
	}
	m, err := decodeManifest(data)
	if err != nil {
		return nil, fmt.Errorf("its %s is damaged, or is not Sibyl's: %w", manifestFile, err)
	}
	return m, nil
}
