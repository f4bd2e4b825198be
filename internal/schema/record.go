package schema

import (
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
)

// Record is one stored object. The system keyspaces are not stored. The keys are:
//
//	counters
//	keyspace/<keyspace>
//	type/<keyspace>/<type>
//	table/<keyspace>/<table>
//	index/<keyspace>/<index>
//	view/<keyspace>/<view>
//
// A value is JSON, in which kinds are spelled out so that it does not depend on
// how the program numbers them. A nil Value means that the record is deleted.
type Record struct {
	Key   string
	Value []byte
}

const (
	countersKey = "counters"
	keyspaceKey = "keyspace"
	typeKey     = "type"
	tableKey    = "table"
	indexKey    = "index"
	viewKey     = "view"
)

type countersRecord struct {
	NextStorage mutation.StorageID `json:"next_storage"`
}

type keyspaceRecord struct {
	Strategy      string         `json:"strategy"`
	Factor        int            `json:"factor,omitempty"`
	Datacenters   map[string]int `json:"datacenters,omitempty"`
	DurableWrites bool           `json:"durable_writes"`
}

type userTypeRecord struct {
	Fields []fieldRecord `json:"fields"`
}

type fieldRecord struct {
	Name string     `json:"name"`
	Type typeRecord `json:"type"`
}

// typeRecord has either the Kind of a built-in type, as CQL names it, or the name of a UserType.
type typeRecord struct {
	Kind      string       `json:"kind,omitempty"`
	UserType  string       `json:"user_type,omitempty"`
	Frozen    bool         `json:"frozen,omitempty"`
	Params    []typeRecord `json:"params,omitempty"`
	Dimension int          `json:"dimension,omitempty"`
}

type tableRecord struct {
	ID      uuid.UUID          `json:"id"`
	Storage mutation.StorageID `json:"storage"`
	Compact bool               `json:"compact,omitempty"`
	Columns []columnRecord     `json:"columns"`
	Dropped []columnRecord     `json:"dropped,omitempty"`
	// Options is an object that has every option under its CQL name.
	Options json.RawMessage `json:"options"`
}

type indexRecord struct {
	Table   string             `json:"table"`
	Class   string             `json:"class,omitempty"`
	Local   bool               `json:"local,omitempty"`
	Column  string             `json:"column"`
	Part    string             `json:"part,omitempty"`
	Options map[string]string  `json:"options,omitempty"`
	Storage mutation.StorageID `json:"storage"`
	Build
}

type viewRecord struct {
	tableRecord
	Base       string `json:"base"`
	AllColumns bool   `json:"all_columns,omitempty"`
	Where      string `json:"where"`
	Build
}

type columnRecord struct {
	Name       string              `json:"name"`
	Type       typeRecord          `json:"type"`
	Kind       string              `json:"kind"`
	Position   int                 `json:"position,omitempty"`
	Descending bool                `json:"descending,omitempty"`
	ID         mutation.ColumnID   `json:"id,omitempty"`
	DroppedAt  *mutation.Timestamp `json:"dropped_at,omitempty"`
	Mask       *Mask               `json:"mask,omitempty"`
}

// Diff returns the records to write and delete so that a store that holds old holds c.
// An empty store holds NewCatalog(). Only what differs is encoded.
func (c *Catalog) Diff(old *Catalog) ([]Record, error) {
	var d diff
	if c.nextStorage != old.nextStorage {
		d.put(countersKey, countersRecord{NextStorage: c.nextStorage})
	}
	for name, keyspace := range c.keyspaces.changes(old.keyspaces) {
		d.keyspace(name, old.Keyspace(name), keyspace)
	}
	return d.records, d.err
}

// diff collects records, and the first failure to encode one.
type diff struct {
	records []Record
	err     error
}

func (d *diff) encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil && d.err == nil {
		d.err = fmt.Errorf("encoding the schema: %w", err)
	}
	return encoded
}

func (d *diff) put(key string, value any) {
	d.records = append(d.records, Record{Key: key, Value: d.encode(value)})
}

func (d *diff) delete(key string) { d.records = append(d.records, Record{Key: key}) }

// keyspace records how a keyspace changed. It is nil before it is created and after it is dropped.
func (d *diff) keyspace(name string, before, after *Keyspace) {
	switch key := keyspaceKey + "/" + name; {
	case after == nil:
		d.delete(key)
		after = &Keyspace{}
	case before == nil || !after.sameOptions(before):
		r := after.Replication
		d.put(key, keyspaceRecord{Strategy: r.Strategy.String(), Factor: r.Factor, Datacenters: r.Datacenters, DurableWrites: after.DurableWrites})
	}
	if before == nil {
		before = &Keyspace{}
	}
	diffObjects(d, typeKey+"/"+name+"/", before.types, after.types, recordUserType)
	diffObjects(d, tableKey+"/"+name+"/", before.tables, after.tables, d.recordTable)
	diffObjects(d, indexKey+"/"+name+"/", before.indexes, after.indexes, recordIndex)
	diffObjects(d, viewKey+"/"+name+"/", before.views, after.views, func(v *View) viewRecord {
		return viewRecord{tableRecord: d.recordTable(v.Table), Base: v.Base, AllColumns: v.AllColumns, Where: v.Where, Build: v.Build}
	})
}

func diffObjects[T, R any](d *diff, prefix string, before, after directory[*T], record func(*T) R) {
	for name, object := range after.changes(before) {
		if object == nil {
			d.delete(prefix + name)
		} else {
			d.put(prefix+name, record(object))
		}
	}
}

func recordUserType(t *cql.Type) (record userTypeRecord) {
	for i, name := range t.Fields {
		record.Fields = append(record.Fields, fieldRecord{Name: name, Type: recordType(t.Params[i])})
	}
	return record
}

func recordType(t *cql.Type) typeRecord {
	if t.Kind == cql.KindUDT {
		return typeRecord{UserType: t.Name, Frozen: t.Frozen}
	}
	record := typeRecord{Kind: t.Kind.String(), Frozen: t.Frozen, Dimension: t.Dimension}
	for _, param := range t.Params {
		record.Params = append(record.Params, recordType(param))
	}
	return record
}

func (d *diff) recordTable(t *Table) tableRecord {
	options := make(map[string]any, len(tableOptions))
	for _, option := range tableOptions {
		options[option.name] = option.field(&t.Options)
	}
	return tableRecord{
		ID: t.ID, Storage: t.Storage, Compact: t.Compact,
		Columns: recordColumns(t.Columns), Dropped: recordColumns(t.Dropped), Options: d.encode(options),
	}
}

func recordIndex(i *Index) indexRecord {
	return indexRecord{
		Table: i.Table, Class: i.Class, Local: i.Kind == ScyllaLocal, Column: i.Targets[0].Column, Part: partFunctions[i.Targets[0].Part],
		Options: i.Options, Storage: i.Entries.Storage, Build: i.Build,
	}
}

func recordColumns(columns []*Column) []columnRecord {
	records := make([]columnRecord, len(columns))
	for i, c := range columns {
		records[i] = columnRecord{
			Name: c.Name, Type: recordType(c.Type), Kind: c.Kind.String(), Position: c.Position, Descending: c.Descending, ID: c.ID, Mask: c.Mask,
		}
		if c.DroppedAt != mutation.Never {
			records[i].DroppedAt = &c.DroppedAt
		}
	}
	return records
}
