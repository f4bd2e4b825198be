package plan

import (
	"cmp"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/query/expr"
	"github.com/sibyldb/sibyl/internal/schema"
)

func (b *binder) insert(w *Write, source *syntax.Insert) error {
	if w.Table.IsCounter {
		return cql.Invalidf("INSERT statements are not allowed on counter tables, use UPDATE instead")
	}
	w.Where = &Where{table: w.Table}
	defer w.Where.classify()
	if source.JSON != nil {
		return b.insertJSON(w, source)
	}
	if len(source.Columns) != len(source.Values) {
		return cql.Invalidf("Unmatched column names/values: there are %d names and %d values", len(source.Columns), len(source.Values))
	}
	seen := make(map[*schema.Column]bool, len(source.Columns))
	for i, name := range source.Columns {
		column, err := b.Column(name)
		if err != nil {
			return err
		}
		if seen[column] {
			return cql.Invalidf("The column names contains duplicates: %s", column.Name)
		}
		seen[column] = true
		value, err := b.Term(source.Values[i], column.Name, column.Type)
		if err != nil {
			return err
		}
		w.insertValue(column, value)
	}
	if last := w.Table.Columns[len(w.Table.Columns)-1]; w.Table.Compact && len(w.regular) == 0 && !last.IsKey() {
		if len(w.Table.Clustering) == 0 {
			return cql.Invalidf("Some clustering keys are missing: a row of a COMPACT STORAGE table needs a column besides its key")
		}
		return cql.Invalidf("Column %s is mandatory for this COMPACT STORAGE table", last.Name)
	}
	// Cells are stored in this order, so that they need no sorting.
	slices.SortFunc(w.regular, func(a, b *operation) int { return cmp.Compare(a.column.ID, b.column.ID) })
	return nil
}

func (w *Write) insertValue(column *schema.Column, value expr.Expr) {
	if column.IsKey() {
		w.Where.all = append(w.Where.all, equality(column, value))
	} else {
		w.add(&operation{column: column, value: value, apply: setColumn})
	}
}

// jsonRow is the object of an INSERT JSON. It is read once a request.
type jsonRow struct {
	text         expr.Expr
	defaultUnset bool
}

// jsonValue is the object's value for one column.
type jsonValue struct {
	t     *cql.Type
	index int
}

func (v jsonValue) Type() *cql.Type { return v.t }

func (v jsonValue) Eval(env *expr.Env) ([]byte, error) { return env.Object[v.index], nil }

func (b *binder) insertJSON(w *Write, source *syntax.Insert) error {
	text, err := b.Term(source.JSON, "[json]", cql.Text)
	w.json = &jsonRow{text: text, defaultUnset: source.DefaultUnset}
	for i, column := range w.Table.Columns {
		w.insertValue(column, jsonValue{t: column.Type, index: i})
	}
	const operationBytes = 64
	return cmp.Or(err, b.Spend(operationBytes*len(w.Table.Columns)))
}

// extend returns a copy of env that has the object's values.
func (j *jsonRow) extend(table *schema.Table, env *expr.Env) (*expr.Env, error) {
	text, err := j.text.Eval(env)
	if err != nil {
		return nil, err
	}
	if state := missing(text); state != "" {
		return nil, cql.Invalidf("Got %s for INSERT JSON values", state)
	}
	object, err := cql.ParseJSONRow(text, func(name string) *cql.Type {
		if column := table.Column(name); column != nil {
			return column.Type
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	extended := *env
	extended.Object = make([][]byte, len(table.Columns))
	for i, column := range table.Columns {
		value, given := object[column.Name]
		if !given && j.defaultUnset {
			value = cql.Unset
		}
		extended.Object[i] = value
	}
	return &extended, nil
}
