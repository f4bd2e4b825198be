// Package admin does what an operator asks of a node: nodetool's commands, and the scripts that initialize its data.
package admin

import (
	"context"
	"slices"
	"time"

	"github.com/sibyldb/sibyl/internal/cluster"
	"github.com/sibyldb/sibyl/internal/cluster/hints"
	"github.com/sibyldb/sibyl/internal/cluster/repair"
	"github.com/sibyldb/sibyl/internal/cluster/topology"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/query"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/storage"
)

// Node is the parts of a node that an operator's commands reach.
type Node struct {
	Cluster *cluster.Cluster
	Store   *storage.Store
	Sweeper *storage.Sweeper
	Hints   *hints.Store
	Puller  *repair.Puller
	Worker  *topology.Worker
	// StopServing closes the CQL port and its connections, once their requests are answered.
	StopServing func()
	Started     time.Time
}

// Procedures returns the commands that nodetool calls.
func (n *Node) Procedures() map[string]query.Procedure {
	return map[string]query.Procedure{"flush": n.flush, "compact": n.compact}
}

func (n *Node) flush(_ context.Context, args []string) (any, error) {
	if _, err := chooseTables(n.Cluster.Log.State().Catalog, args); err != nil {
		return nil, err
	}
	return nil, n.Store.Flush()
}

func (n *Node) compact(ctx context.Context, args []string) (any, error) {
	tables, err := chooseTables(n.Cluster.Log.State().Catalog, args)
	if err != nil {
		return nil, err
	}
	if err := n.Sweeper.ReclaimDropped(); err != nil {
		return nil, err
	}
	for _, table := range tables {
		if err := n.Sweeper.Sweep(ctx, table); err != nil {
			return nil, err
		}
		if err := n.Store.Compact(ctx, table.Storage); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// chooseTables reads a keyspace and then tables, and without them gives all. It leaves out system tables, which store nothing.
func chooseTables(catalog *schema.Catalog, args []string) ([]*schema.Table, error) {
	if len(args) == 0 {
		return slices.Collect(catalog.StoredTables()), nil
	}
	keyspace := catalog.Keyspace(args[0])
	if keyspace == nil {
		return nil, cql.Invalidf("Keyspace [%s] does not exist.", args[0])
	}
	var tables []*schema.Table
	for _, name := range args[1:] {
		table, err := catalog.Table(syntax.QualifiedName{Name: name}, keyspace.Name)
		if err != nil {
			return nil, err
		}
		tables = append(tables, table)
	}
	if tables == nil {
		tables = slices.Clone(keyspace.Tables())
	}
	return slices.DeleteFunc(tables, func(table *schema.Table) bool { return table.Storage == 0 }), nil
}
