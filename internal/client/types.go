package client

import (
	"fmt"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/internal/cql"
)

var nativeTypes = map[gocql.Type]*cql.Type{
	gocql.TypeAscii: cql.ASCII, gocql.TypeBigInt: cql.Bigint, gocql.TypeBlob: cql.Blob,
	gocql.TypeBoolean: cql.Boolean, gocql.TypeCounter: cql.Counter, gocql.TypeDate: cql.Date,
	gocql.TypeDecimal: cql.Decimal, gocql.TypeDouble: cql.Double, gocql.TypeDuration: cql.Duration,
	gocql.TypeFloat: cql.Float, gocql.TypeInet: cql.Inet, gocql.TypeInt: cql.Int,
	gocql.TypeSmallInt: cql.Smallint, gocql.TypeText: cql.Text, gocql.TypeVarchar: cql.Text,
	gocql.TypeTime: cql.Time, gocql.TypeTimestamp: cql.Timestamp, gocql.TypeTimeUUID: cql.TimeUUID,
	gocql.TypeTinyInt: cql.Tinyint, gocql.TypeUUID: cql.UUID, gocql.TypeVarint: cql.Varint,
}

// Columns describes the columns of a result, or the markers of a statement. The protocol does not say what is frozen.
func Columns(infos []gocql.ColumnInfo) ([]cql.Column, error) {
	columns := make([]cql.Column, len(infos))
	for i, info := range infos {
		t, err := convertType(info.TypeInfo)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", info.Name, err)
		}
		columns[i] = cql.Column{Keyspace: info.Keyspace, Table: info.Table, Name: info.Name, Type: t}
	}
	return columns, nil
}

func convertType(info gocql.TypeInfo) (*cql.Type, error) {
	switch info := info.(type) {
	case gocql.CollectionType:
		switch info.Type() {
		case gocql.TypeList:
			return withParams(&cql.Type{Kind: cql.KindList}, info.Elem)
		case gocql.TypeSet:
			return withParams(&cql.Type{Kind: cql.KindSet}, info.Elem)
		}
		return withParams(&cql.Type{Kind: cql.KindMap}, info.Key, info.Elem)
	case gocql.TupleTypeInfo:
		return withParams(&cql.Type{Kind: cql.KindTuple}, info.Elems...)
	case wholeTuple:
		return convertType(info.TupleTypeInfo)
	case gocql.VectorType:
		return withParams(&cql.Type{Kind: cql.KindVector, Dimension: info.Dimensions}, info.SubType)
	case gocql.UDTTypeInfo:
		t := &cql.Type{Kind: cql.KindUDT, Keyspace: info.Keyspace, Name: info.Name}
		var params []gocql.TypeInfo
		for _, field := range info.Elements {
			t.Fields = append(t.Fields, field.Name)
			params = append(params, field.Type)
		}
		return withParams(t, params...)
	}
	if t, ok := nativeTypes[info.Type()]; ok {
		return t, nil
	}
	return nil, fmt.Errorf("unknown type %v", info)
}

func withParams(t *cql.Type, params ...gocql.TypeInfo) (*cql.Type, error) {
	for _, info := range params {
		param, err := convertType(info)
		if err != nil {
			return nil, err
		}
		t.Params = append(t.Params, param)
	}
	return t, nil
}

// DriverTypes returns the driver's types, with the class by which Cassandra describes the min or max of a timeuuid.
func DriverTypes() (*gocql.RegisteredTypes, error) {
	types := gocql.GlobalTypes.Copy()
	return types, types.AddAlias("LegacyTimeUUIDType", "timeuuid")
}

// The driver looks up a vector's element in its global types alone, which must not change once they are in use.
func init() {
	_ = gocql.GlobalTypes.RegisterCustom("FrozenType", frozenClass{}) // It fails only if the driver has learnt the class.
}

// frozenClass reads FrozenType(T) as T.
type frozenClass struct{ gocql.SimpleCQLType }

func (frozenClass) TypeInfoFromString(version int, inner string) (_ gocql.TypeInfo, err error) {
	// The driver's only exported parser panics at a class that it does not know.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return gocql.NewNativeType(byte(version), gocql.TypeCustom, inner), nil
}
