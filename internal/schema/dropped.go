package schema

import (
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// checkAddedAgain checks that column can read what was written to its dropped
// namesake, whose cells come back if their timestamps are later than the drop.
func checkAddedAgain(column, previous *Column) error {
	switch {
	case !canSucceed(column.Type, previous.Type):
		return cql.Invalidf("Cannot add a column '%s' of type %s, incompatible with previously dropped column '%[1]s' of type %[3]s",
			column.Name, column.Type, previous.Type)
	case column.Kind != previous.Kind:
		return cql.Invalidf("Cannot re-add previously dropped column '%s' of kind %s, incompatible with previous kind %s",
			column.Name, strings.ToUpper(column.Kind.String()), strings.ToUpper(previous.Kind.String()))
	case isCounter(previous):
		return cql.Invalidf("Cannot re-add previously dropped counter column %s", column.Name)
	}
	return nil
}

// canSucceed reports whether Cassandra would read stored values of type previous as t.
func canSucceed(t, previous *cql.Type) bool {
	switch {
	case t.Kind == cql.KindVector:
		return withoutUserTypes(t).Equal(previous)
	case t.IsMultiCell() != previous.IsMultiCell() || t.IsCollection() != previous.IsCollection():
		return false
	case !t.ReadsValuesOf(previous) || hasFixedWidth(t) != hasFixedWidth(previous):
		return false
	case t.Kind == cql.KindList || t.Kind == cql.KindMap:
		last := len(t.Params) - 1
		return canSucceed(t.Params[last], previous.Params[last])
	}
	return true
}

// hasFixedWidth reports whether Cassandra's files hold values of t without their length.
func hasFixedWidth(t *cql.Type) bool {
	switch t {
	case cql.Bigint, cql.Boolean, cql.Double, cql.Float, cql.Int, cql.Timestamp, cql.TimeUUID, cql.UUID:
		return true
	}
	return t.Kind == cql.KindVector && hasFixedWidth(t.Params[0])
}

// withoutUserTypes returns t with a tuple in place of each user type.
func withoutUserTypes(t *cql.Type) *cql.Type {
	return replacer(func(t *cql.Type) *cql.Type {
		if t.Kind == cql.KindUDT {
			return cql.TupleOf(t.Freeze().Params...)
		}
		return t
	})(t)
}
