package admin

import (
	"context"
	"slices"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/derived"
	"github.com/sibyldb/sibyl/internal/schema"
)

// Derivative is an index or a view, and how it stands.
type Derivative struct {
	Keyspace string `json:"keyspace"`
	Name     string `json:"name"`
	Kind     string `json:"kind"`
	// Ready is set if it can be read, and Building while a build of it is wanted.
	Ready    bool `json:"ready"`
	Building bool `json:"building"`
	// Verdict is set by verify.
	derived.Verdict
}

func indexStatus(family *schema.Family, index *schema.Index) Derivative {
	d := Derivative{Keyspace: family.Keyspace.Name, Name: index.Name, Kind: "local index", Ready: index.Ready, Building: index.Pending != 0}
	if index.IsGlobal() {
		d.Kind = "global index"
	}
	return d
}

func viewStatus(view *schema.View) Derivative {
	return Derivative{Keyspace: view.Keyspace, Name: view.Name, Kind: "view", Ready: view.Ready, Building: view.Pending != 0}
}

// Derivatives lists all indexes and views.
func Derivatives(catalog *schema.Catalog) (all []Derivative) {
	for family := range catalog.Families() {
		for _, index := range family.Indexes {
			all = append(all, indexStatus(family, index))
		}
		for _, view := range family.Views {
			all = append(all, viewStatus(view))
		}
	}
	return all
}

// builds takes a keyspace and then the name of an index or a view, or neither.
func (n *Node) builds(_ context.Context, args []string) (any, error) {
	catalog := n.Cluster.Log.State().Catalog
	if len(args) > 0 {
		if _, err := findKeyspace(catalog, args[0]); err != nil {
			return nil, err
		}
	}
	chosen := slices.DeleteFunc(Derivatives(catalog), func(d Derivative) bool {
		return len(args) > 0 && d.Keyspace != args[0] || len(args) > 1 && d.Name != args[1]
	})
	if len(args) > 1 && len(chosen) == 0 {
		return nil, cql.Invalidf("There is no materialized view or index named %s.%s", args[0], args[1])
	}
	return append([]Derivative{}, chosen...), nil
}

// rebuildIndex takes a keyspace, a table and some of its indexes.
func (n *Node) rebuildIndex(ctx context.Context, args []string) (any, error) {
	keyspace, err := findKeyspace(n.Cluster.Log.State().Catalog, args[0])
	if err != nil {
		return nil, err
	}
	for _, name := range args[2:] {
		if index := keyspace.Index(name); index == nil || index.Table != args[1] {
			return nil, cql.Invalidf("Table %s.%s has no index named %s", args[0], args[1], name)
		}
	}
	return nil, n.buildAgain(ctx, args[0], args[2:], false)
}

// rebuildView takes a keyspace and a view.
func (n *Node) rebuildView(ctx context.Context, args []string) (any, error) {
	return nil, n.buildAgain(ctx, args[0], args[1:], true)
}

func (n *Node) buildAgain(ctx context.Context, keyspace string, names []string, isView bool) error {
	for _, name := range names {
		if _, err := n.Cluster.Log.Submit(ctx, metadata.Command{Rebuild: &metadata.RebuildCommand{Keyspace: keyspace, Name: name, IsView: isView}}); err != nil {
			return refusal(err)
		}
	}
	_, err := n.Cluster.Log.Await(ctx, func(s *metadata.State) bool { return len(s.Catalog.Builds()) == 0 })
	return err
}

// verify takes a keyspace and tables or views, as repair does.
func (n *Node) verify(ctx context.Context, args []string) (any, error) {
	catalog := n.Cluster.Log.State().Catalog
	tables, err := chooseTables(catalog, args)
	if err != nil {
		return nil, err
	}
	all := []Derivative{}
	for family := range catalog.Families() {
		isChosen := slices.Contains(tables, family.Base)
		for _, index := range family.Indexes {
			if d := indexStatus(family, index); isChosen && err == nil {
				d.Verdict, err = n.Derived.VerifyIndex(ctx, family.Base, index)
				all = append(all, d)
			}
		}
		for _, view := range family.Views {
			if d := viewStatus(view); (isChosen || slices.Contains(tables, view.Table)) && err == nil {
				d.Verdict, err = n.Derived.VerifyView(ctx, family, view)
				all = append(all, d)
			}
		}
	}
	return all, refusal(err)
}

// withViews returns tables with the views of each after it.
func withViews(catalog *schema.Catalog, tables []*schema.Table) (all []*schema.Table) {
	for _, table := range tables {
		all = append(all, table)
		for _, view := range catalog.Keyspace(table.Keyspace).ViewsOn(table.Name) {
			all = append(all, view.Table)
		}
	}
	return all
}
