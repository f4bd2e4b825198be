package bulk

import (
	"errors"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// RawTypes returns the driver's types for a bulk session. With its own it counts each field of a tuple
// as a value, so that no tuple can be bound; and a type that it has cannot be replaced. Here tuples, user types
// and vectors are blobs. Collections stay as they are, since the driver reads some from the system tables.
func RawTypes() (*gocql.RegisteredTypes, error) {
	types := new(gocql.RegisteredTypes)
	one := []any{(*gocql.TypeInfo)(nil)}
	return types, errors.Join(
		types.RegisterType(gocql.TypeList, "list", collection{"list<int>", one}),
		types.RegisterType(gocql.TypeSet, "set", collection{"set<int>", one}),
		types.RegisterType(gocql.TypeMap, "map", collection{"map<int, int>", append(one, one...)}),
		types.RegisterType(gocql.TypeTuple, "tuple", opaque{[]gocql.TypeInfo(nil)}),
		types.RegisterType(gocql.TypeUDT, "udt", opaque{"", "", []gocql.UDTField(nil)}),
		types.RegisterCustom("VectorType", opaque{}),
		types.RegisterCustom("DurationType", opaque{}),
	)
}

func driverType(version int, name string) gocql.TypeInfo {
	return gocql.NewNativeType(byte(version), gocql.TypeCustom, name)
}

// opaque is a type that is read as a blob. It lists the parameters that follow its number in a frame.
type opaque []any

func (o opaque) Params(int) []any { return append([]any(nil), o...) }

func (opaque) TypeInfoFromParams(version int, _ []any) (gocql.TypeInfo, error) {
	return driverType(version, "blob"), nil
}

func (opaque) TypeInfoFromString(version int, _ string) (gocql.TypeInfo, error) {
	return driverType(version, "blob"), nil
}

// collection makes the driver's own collection type from an example of it.
type collection struct {
	example string
	opaque
}

func (c collection) TypeInfoFromParams(version int, params []any) (gocql.TypeInfo, error) {
	t := driverType(version, c.example).(gocql.CollectionType)
	t.Elem = params[len(params)-1].(gocql.TypeInfo)
	if t.Type() == gocql.TypeMap {
		t.Key = params[0].(gocql.TypeInfo)
	}
	return t, nil
}
