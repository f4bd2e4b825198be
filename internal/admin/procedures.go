// Package admin does what an operator asks of a node: nodetool's commands, and the scripts that initialize its data.
package admin

import (
	"context"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/query"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/storage"
)

// Procedures returns the commands that nodetool calls. Each takes a keyspace and then tables, and without them applies to all.
func Procedures(catalog func() *schema.Catalog, store *storage.Store, sweeper *storage.Sweeper) map[string]query.Procedure {
	return map[string]query.Procedure{
		"flush": func(_ context.Context, args []string) error {
			if _, err := chooseTables(catalog(), args); err != nil {
				return err
			}
			return store.Flush()
		},
		"compact": func(ctx context.Context, args []string) error {
			tables, err := chooseTables(catalog(), args)
			if err != nil {
				return err
			}
			if err := sweeper.ReclaimDropped(); err != nil {
				return err
			}
			for _, table := range tables {
				if err := sweeper.Sweep(ctx, table); err != nil {
					return err
				}
				if err := store.Compact(ctx, table.Storage); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// chooseTables leaves out system tables, which store nothing.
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
