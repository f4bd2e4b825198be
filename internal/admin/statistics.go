package admin

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/stats"
)

const (
	// Scan is the last argument of an sstablemetadata that reads the table afresh.
	Scan = "scan"
	// Except is the first argument of a tablestats for all tables but those named.
	Except = "-"

	maxSampling = time.Hour
)

// storedTables returns the tables that are named, each as KEYSPACE, KEYSPACE.TABLE or KEYSPACE/TABLE, and without names gives all.
func (n *Node) storedTables(names []string) ([]*schema.Table, error) {
	catalog := n.Cluster.Log.State().Catalog
	all, except := slices.Collect(stats.Measured(catalog)), len(names) > 0 && names[0] == Except
	if except {
		names = names[1:]
	}
	named := map[*schema.Table]bool{}
	for _, name := range names {
		keyspaceName, tableName, _ := strings.Cut(strings.Replace(name, "/", ".", 1), ".")
		keyspace, err := findKeyspace(catalog, keyspaceName)
		if err != nil {
			return nil, err
		}
		found := tableName == ""
		for _, table := range all {
			if table.Keyspace == keyspaceName && (tableName == "" || table.Name == tableName) {
				named[table], found = true, true
			}
		}
		if keyspace.System && !except {
			return nil, cql.Invalidf("The tables of %s are computed when they are read, so they have no statistics", keyspaceName)
		} else if !found && !keyspace.System {
			return nil, cql.Invalidf("Unknown table %s.%s", keyspaceName, tableName)
		}
	}
	return slices.DeleteFunc(all, func(table *schema.Table) bool { return len(names) > 0 && named[table] == except }), nil
}

// measureTables brings the figures of tables up to date, as far as that is cheap, and returns them.
func (n *Node) measureTables(ctx context.Context, names []string) ([]stats.Table, error) {
	tables, err := n.storedTables(names)
	if err != nil {
		return nil, err
	}
	if err := n.Stats.Refresh(ctx, tables); err != nil {
		return nil, err
	}
	return n.Stats.Tables(tables)
}

// tableStats answers with a []stats.Table that names only the notable partitions.
func (n *Node) tableStats(ctx context.Context, names []string) (any, error) {
	tables, err := n.measureTables(ctx, names)
	for i, table := range tables {
		if table.Partitions != nil {
			brief := *table.Partitions
			brief.Largest, brief.MostDeleted = brief.Notable()
			brief.Widest, brief.Spans = nil, nil
			tables[i].Partitions = &brief
		}
	}
	return tables, err
}

// tableMetadata takes a keyspace, a table and perhaps Scan, and answers with a stats.Table that has its Partitions.
func (n *Node) tableMetadata(ctx context.Context, args []string) (any, error) {
	name := []string{args[0] + "." + args[1]}
	tables, err := n.storedTables(name)
	if err != nil {
		return nil, err
	}
	if args[1] == "" || len(args) > 2 && args[2] != Scan {
		return nil, cql.Invalidf("This procedure takes a keyspace, a table and perhaps '%s'", Scan)
	} else if len(args) > 2 {
		err = n.Stats.Survey(ctx, tables[0])
	} else {
		err = n.Stats.Refresh(ctx, tables)
	}
	if err != nil {
		return nil, err
	}
	figures, err := n.Stats.Tables(tables)
	if err != nil {
		return nil, err
	}
	if figures[0].Unmeasured {
		return nil, cql.Invalidf("The partitions of %s are still being measured in the background; use --scan to read them now", tables[0])
	}
	if figures[0].Partitions == nil {
		return nil, cql.Invalidf("%s is a local index, which has no partitions of its own", args[1])
	}
	return figures[0], nil
}

func (n *Node) proxyHistograms(context.Context, []string) (any, error) {
	return n.Stats.Requests(), nil
}

func (n *Node) compactionStats(context.Context, []string) (any, error) {
	return n.Store.Activity(), nil
}

// netStats answers with the bytes of hints that wait for each node.
func (n *Node) netStats(context.Context, []string) (any, error) {
	return n.Hints.Backlog(), nil
}

// topPartitions takes the keys to follow, the milliseconds to watch, and perhaps a table's name.
func (n *Node) topPartitions(ctx context.Context, args []string) (any, error) {
	capacity, err := strconv.Atoi(args[0])
	if err != nil || capacity < 1 || capacity > stats.MaxCapacity {
		return nil, cql.Invalidf("The capacity must be from 1 to %d, not %s", stats.MaxCapacity, args[0])
	}
	millis, err := strconv.ParseInt(args[1], 10, 64)
	if err != nil || millis < 1 || millis > maxSampling.Milliseconds() {
		return nil, cql.Invalidf("The duration must be from 1 to %d milliseconds, not %s", maxSampling.Milliseconds(), args[1])
	}
	tables, err := n.storedTables(args[2:])
	if err != nil {
		return nil, err
	}
	return n.Stats.Sample(ctx, tables, capacity, time.Duration(millis)*time.Millisecond)
}
