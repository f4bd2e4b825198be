package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/advisor/design"
	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/schema"
)

type tableName = evidence.TableName

// keyspace is what system_schema says of one. Only the replication is loaded of one that the engine owns.
type keyspace struct {
	name           string
	row            record
	engineOwned    bool
	types, indexes []record
	// tables has the tables and then the views.
	tables []*table
}

// table is a table or a materialized view.
type table struct {
	tableName
	row record
	// columns start with the partition key and the clustering columns.
	columns []column
}

type column struct {
	name, cqlType string
	kind          schema.ColumnKind
	position      int64
	descending    bool
}

func (t *table) String() string { return qualified(t.Keyspace, t.Name) }

func qualified(keyspace, name string) string {
	return cql.QuoteName(keyspace) + "." + cql.QuoteName(name)
}

func (t *table) columnsOf(kind schema.ColumnKind) []column {
	return slices.DeleteFunc(slices.Clone(t.columns), func(c column) bool { return c.kind != kind })
}

func (t *table) hasFlag(flag string) bool {
	return slices.Contains(field[[]string](t.row, "flags"), flag)
}

func (t *table) isView() bool { return t.row.text("view_name") != "" }

func (t *table) isCompact() bool {
	return !t.isView() && (t.hasFlag("dense") || !t.hasFlag("compound"))
}

// collection returns the kind of a list, set or map, frozen or not, and otherwise "".
func (c column) collection() string {
	switch kind, _, _ := strings.Cut(strings.TrimPrefix(c.cqlType, "frozen<"), "<"); kind {
	case "list", "set", "map":
		return kind
	}
	return ""
}

func names(columns []column) string {
	quoted := make([]string, len(columns))
	for i, c := range columns {
		quoted[i] = cql.QuoteName(c.name)
	}
	return strings.Join(quoted, ", ")
}

// loadKeyspaces returns the wanted keyspace or, if that is empty, all that are replicated.
func loadKeyspaces(ctx context.Context, n *node, wanted string) ([]*keyspace, error) {
	rows, err := n.records(ctx, "SELECT * FROM system_schema.keyspaces")
	if isUnknown(err) {
		return nil, fmt.Errorf("release %s has no system_schema; review the output of cqlsh -e 'DESCRIBE SCHEMA' instead", n.local.text("release_version"))
	}
	if err != nil {
		return nil, fmt.Errorf("read system_schema.keyspaces: %w", err)
	}
	var keyspaces []*keyspace
	owner := design.Of(schema.NewCatalog(), evidence.UnknownEngine)
	for _, row := range rows {
		if name := row.text("keyspace_name"); !strings.HasSuffix(field[map[string]string](row, "replication")["class"], "LocalStrategy") {
			keyspaces = append(keyspaces, &keyspace{name: name, row: row, engineOwned: owner.IsEngineOwned(name)})
		}
	}
	slices.SortFunc(keyspaces, func(a, b *keyspace) int { return strings.Compare(a.name, b.name) })
	if wanted != "" {
		if keyspaces, err = choose(keyspaces, wanted); err != nil {
			return nil, err
		}
	}
	for _, k := range keyspaces {
		if err := k.load(ctx, n); err != nil {
			return nil, err
		}
	}
	return keyspaces, nil
}

// choose takes the name as it is written or, failing that, in any letter case.
func choose(keyspaces []*keyspace, wanted string) ([]*keyspace, error) {
	wanted = strings.Trim(wanted, `"`)
	i := slices.IndexFunc(keyspaces, func(k *keyspace) bool { return k.name == wanted })
	if i < 0 {
		i = slices.IndexFunc(keyspaces, func(k *keyspace) bool { return strings.EqualFold(k.name, wanted) })
	}
	if i < 0 {
		return nil, fmt.Errorf("there is no keyspace %q to review", wanted)
	}
	return keyspaces[i : i+1], nil
}

func (k *keyspace) load(ctx context.Context, n *node) error {
	if k.engineOwned {
		return nil
	}
	rows := map[string][]record{}
	for _, name := range []string{"types", "indexes", "tables", "views", "columns"} {
		var err error
		rows[name], err = n.records(ctx, "SELECT * FROM system_schema."+name+" WHERE keyspace_name = "+cql.QuoteString(k.name))
		if err != nil {
			return fmt.Errorf("read system_schema.%s: %w", name, err)
		}
	}
	k.types, k.indexes = rows["types"], rows["indexes"]
	columns := map[string][]record{}
	for _, row := range rows["columns"] {
		columns[row.text("table_name")] = append(columns[row.text("table_name")], row)
	}
	for _, row := range slices.Concat(rows["tables"], rows["views"]) {
		t := &table{tableName: tableName{Keyspace: k.name, Name: cmp.Or(row.text("table_name"), row.text("view_name"))}, row: row}
		// A table that was dropped between the reads has no columns.
		if t.setColumns(columns[t.Name]); len(t.columns) > 0 {
			k.tables = append(k.tables, t)
		}
	}
	return nil
}

// setColumns keeps those that were declared: COMPACT STORAGE adds hidden ones, and lists some as static that are not.
func (t *table) setColumns(rows []record) {
	isStaticCompact := t.isCompact() && !t.hasFlag("dense") &&
		slices.ContainsFunc(rows, func(row record) bool { return row.text("kind") == schema.Clustering.String() })
	for _, row := range rows {
		c := column{
			name: row.text("column_name"), cqlType: row.text("type"), position: row.number("position"),
			descending: strings.EqualFold(row.text("clustering_order"), "desc"),
		}
		for c.kind < schema.Regular && !strings.EqualFold(c.kind.String(), row.text("kind")) {
			c.kind++
		}
		if c.cqlType == "empty" || isStaticCompact && (c.kind == schema.Clustering || c.kind == schema.Regular) {
			continue
		}
		if isStaticCompact && c.kind == schema.Static {
			c.kind = schema.Regular
		}
		t.columns = append(t.columns, c)
	}
	slices.SortStableFunc(t.columns, func(a, b column) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.position, b.position))
	})
}

func applicationTables(keyspaces []*keyspace) map[tableName]*table {
	tables := map[tableName]*table{}
	for _, k := range keyspaces {
		for _, t := range k.tables {
			tables[t.tableName] = t
		}
	}
	return tables
}
