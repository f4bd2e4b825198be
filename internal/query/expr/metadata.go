package expr

import (
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/mutation"
)

// metadataKind names a selector that reads when a value was written, or how long it has left.
type metadataKind string

const (
	writeTime    metadataKind = "writetime"
	maxWriteTime metadataKind = "maxwritetime"
	timeToLive   metadataKind = "ttl"
)

// asMetadata returns e as a call of writetime, maxwritetime or ttl, or else nil.
func asMetadata(e syntax.Expr) (*syntax.Call, metadataKind) {
	if call, ok := e.(*syntax.Call); ok && call.Function.Keyspace == "" && len(call.Args) == 1 {
		if kind := metadataKind(call.Function.Name); kind == writeTime || kind == maxWriteTime || kind == timeToLive {
			return call, kind
		}
	}
	return nil, ""
}

// metadataType is a list where the subject has many cells, except for maxwritetime.
func (b *Binder) metadataType(e *syntax.Call, kind metadataKind) (*cql.Type, error) {
	subject, err := b.selectorType(e.Args[0])
	if err != nil {
		return nil, err
	}
	t := cql.Bigint
	if kind == timeToLive {
		t = cql.Int
	}
	if subject.IsMultiCell() && kind != maxWriteTime {
		return cql.ListOf(t).Freeze(), nil
	}
	return t, nil
}

func (b *Binder) bindMetadata(e *syntax.Call, kind metadataKind, t *cql.Type) (Expr, error) {
	subject, err := b.bindClear(e.Args[0])
	if err != nil {
		return nil, err
	}
	root := subject
	for whole := wholeOf(root); whole != nil; whole = wholeOf(root) {
		root = whole
	}
	switch c, ok := root.(column); {
	case !ok:
		return nil, cql.Errorf(cql.SyntaxError, "%s takes a column or a part of one, not %s", kind, b.Text(e.Args[0]))
	case c.IsKey():
		return nil, cql.Invalidf("Cannot use selection function %s on PRIMARY KEY part %s", kind, c.Name)
	case root != subject && b.maskOf(c.Column) != nil:
		b.selection.Probed = append(b.selection.Probed, c.Name)
	}
	return &metadata{typed{t}, kind, subject}, nil
}

// wholeOf returns what e selects a part of, or nil.
func wholeOf(e Expr) Expr {
	switch e := e.(type) {
	case *field:
		return e.of
	case *element:
		return e.of
	case *slice:
		return e.of
	}
	return nil
}

// metadata is writetime, maxwritetime or ttl of a column or a part of one.
type metadata struct {
	typed
	kind    metadataKind
	subject Expr
}

func (m *metadata) Eval(env *Env) ([]byte, error) {
	cells, err := cellsOf(env, m.subject)
	if err != nil || len(cells) == 0 {
		return nil, err
	}
	if m.t.IsNative() {
		latest := &cells[0]
		for i := range cells {
			if cells[i].Timestamp > latest.Timestamp {
				latest = &cells[i]
			}
		}
		return m.read(env, latest), nil
	}
	// The list is in the order of the value: a field without a cell keeps its place.
	values := make([]mutation.Cell, len(cells))
	for i := range cells {
		values[i] = mutation.Cell{Path: cells[i].Path, Value: m.read(env, &cells[i])}
	}
	if t := m.subject.Type(); t.Kind == cql.KindUDT {
		return m.t.Join(parts(t, values)), nil
	}
	return m.t.Join(parts(m.t, values)), nil
}

func (m *metadata) read(env *Env, cell *mutation.Cell) []byte {
	switch {
	case m.kind != timeToLive:
		return cql.EncodeInt64(int64(cell.Timestamp))
	case cell.State == mutation.Expiring:
		return cql.EncodeInt32(int32(cell.Time - env.Seconds))
	}
	return nil
}

// cellsOf returns the cells that hold a column or a part of one. All parts of a frozen value share its cell.
func cellsOf(env *Env, e Expr) ([]mutation.Cell, error) {
	whole := wholeOf(e)
	if whole == nil {
		return env.Row.Cells(e.(column).Column), nil
	}
	cells, err := cellsOf(env, whole)
	if err != nil {
		return nil, err
	}
	start, end := 0, 0
	switch e := e.(type) {
	case *field:
		if !whole.Type().IsMultiCell() {
			return cells, nil
		}
		if i := slices.IndexFunc(cells, func(cell mutation.Cell) bool { return FieldOf(&cell) == e.index }); i >= 0 {
			start, end = i, i+1
		}
	case *element:
		_, start, end, err = e.find(env)
	case *slice:
		_, start, end, err = e.find(env)
	}
	switch {
	case err != nil || start == end:
		return nil, err
	case whole.Type().IsMultiCell():
		return cells[start:end], nil
	}
	return cells, nil
}
