package admin

import (
	"context"
	"slices"

	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
)

// verifyFiles takes a keyspace and tables, or neither, and returns a repair.Report.
func (n *Node) verifyFiles(ctx context.Context, args []string) (any, error) {
	storages, err := chooseStorages(n.Cluster.Log.State().Catalog, args)
	if err != nil {
		return nil, err
	}
	return n.Mender.Check(ctx, storages, nil)
}

// scrub is verifyFiles, but also gives up what is unreadable of those tables and cannot be had from other replicas.
func (n *Node) scrub(ctx context.Context, args []string) (any, error) {
	storages, err := chooseStorages(n.Cluster.Log.State().Catalog, args)
	if err != nil {
		return nil, err
	}
	return n.Mender.Check(ctx, storages, func(table *schema.Table) bool {
		return storages == nil || table != nil && slices.Contains(storages, table.Storage)
	})
}

// chooseStorages is chooseTables for all that is stored of them, their views and their indexes. It gives nil for no arguments.
func chooseStorages(catalog *schema.Catalog, args []string) ([]mutation.StorageID, error) {
	tables, err := chooseTables(catalog, args)
	if err != nil || len(args) == 0 {
		return nil, err
	}
	storages := []mutation.StorageID{}
	for _, table := range tables {
		storages = append(storages, table.Storage, table.Storage.Paxos())
		if family := catalog.FamilyOf(table.Storage); family != nil {
			for _, view := range family.ViewTables() {
				storages = append(storages, view.Storage)
			}
			for _, index := range family.Indexes {
				storages = append(storages, index.Entries.Storage)
			}
		}
	}
	return storages, nil
}
