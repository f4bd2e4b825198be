package snapshot

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
)

// Column is what must be known of a column to put its cells in another table, which numbers its columns differently.
type Column struct {
	Name       string             `json:"name"`
	Kind       string             `json:"kind"`
	Descending bool               `json:"descending,omitempty"`
	ID         mutation.ColumnID  `json:"id"`
	DroppedAt  mutation.Timestamp `json:"dropped_at"`
	Type       shape              `json:"type"`
}

// shape is a type with the fields of its user types, which its name in CQL leaves out.
type shape struct {
	CQL    string   `json:"cql"`
	Fields []string `json:"fields,omitempty"`
	Params []shape  `json:"params,omitempty"`
}

func shapeOf(t *cql.Type) shape {
	s := shape{CQL: t.String(), Fields: t.Fields}
	for _, param := range t.Params {
		s.Params = append(s.Params, shapeOf(param))
	}
	return s
}

// reads reports whether s is the type old, to whose user types fields may have been added since.
func (s shape) reads(old shape) bool {
	return s.CQL == old.CQL && len(s.Params) >= len(old.Params) && len(s.Fields) >= len(old.Fields) &&
		slices.Equal(s.Fields[:len(old.Fields)], old.Fields) && slices.EqualFunc(s.Params[:len(old.Params)], old.Params, shape.reads)
}

func columnsOf(t *schema.Table) []Column {
	columns := make([]Column, len(t.Columns))
	for i, c := range t.Columns {
		columns[i] = Column{Name: c.Name, Kind: c.Kind.String(), Descending: c.Descending, ID: c.ID, DroppedAt: c.DroppedAt, Type: shapeOf(c.Type)}
	}
	return columns
}

func (c Column) isKey() bool {
	return c.Kind == schema.PartitionKey.String() || c.Kind == schema.Clustering.String()
}

func (c Column) fits(target *schema.Column) bool {
	return c.Kind == target.Kind.String() && c.Descending == target.Descending && shapeOf(target.Type).reads(c.Type)
}

// matchColumns returns where in a table the cells of each column id go. Key columns go by position, and the others by name.
func matchColumns(columns []Column, t *schema.Table) (map[mutation.ColumnID]*schema.Column, error) {
	keys := slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return !c.isKey() })
	if !slices.EqualFunc(keys, slices.Concat(t.PartitionKey, t.Clustering), Column.fits) {
		return nil, errors.New("its primary key or clustering order is not the snapshot's")
	}
	targets := map[mutation.ColumnID]*schema.Column{}
	for _, c := range columns {
		switch target := t.Column(c.Name); {
		case c.isKey():
		case target == nil:
			return nil, fmt.Errorf("it has no column %s %s", cql.QuoteName(c.Name), c.Type.CQL)
		case !c.fits(target):
			return nil, fmt.Errorf("its column %s is not defined like the snapshot's %s column of type %s", cql.QuoteName(c.Name), c.Kind, c.Type.CQL)
		case target.DroppedAt > c.DroppedAt:
			return nil, fmt.Errorf("its column %s was dropped and added again, which would hide the restored values", cql.QuoteName(c.Name))
		default:
			targets[c.ID] = target
		}
	}
	return targets, nil
}
