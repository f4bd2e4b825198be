package client

import (
	"bytes"
	"fmt"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/internal/cql"
)

// rawValue passes through gocql without being converted.
type rawValue []byte

func (v rawValue) MarshalCQL(gocql.TypeInfo) ([]byte, error) { return v, nil }

func (v *rawValue) UnmarshalCQL(_ gocql.TypeInfo, data []byte) error {
	*v = bytes.Clone(data)
	return nil
}

// opaqueType hides the structure of a type from gocql.
type opaqueType struct{ gocql.TypeInfo }

func (opaqueType) Type() gocql.Type { return gocql.TypeBlob }

var classNames = map[int]string{
	gocql.ErrCodeServer:          "ServerError",
	gocql.ErrCodeProtocol:        "ProtocolError",
	gocql.ErrCodeUnavailable:     "Unavailable",
	gocql.ErrCodeReadFailure:     "ReadFailure",
	gocql.ErrCodeFunctionFailure: "FunctionError",
	gocql.ErrCodeWriteFailure:    "WriteFailure",
	gocql.ErrCodeSyntax:          "SyntaxError",
	gocql.ErrCodeUnauthorized:    "Unauthorized",
	gocql.ErrCodeInvalid:         "Invalid",
	gocql.ErrCodeConfig:          "ConfigError",
	gocql.ErrCodeAlreadyExists:   "AlreadyExists",
}

func className(code int) string {
	if name, ok := classNames[code]; ok {
		return name
	}
	return fmt.Sprintf("Error%#04x", code)
}

var nativeTypes = map[gocql.Type]*cql.Type{
	gocql.TypeAscii: cql.ASCII, gocql.TypeBigInt: cql.Bigint, gocql.TypeBlob: cql.Blob,
	gocql.TypeBoolean: cql.Boolean, gocql.TypeCounter: cql.Counter, gocql.TypeDate: cql.Date,
	gocql.TypeDecimal: cql.Decimal, gocql.TypeDouble: cql.Double, gocql.TypeDuration: cql.Duration,
	gocql.TypeFloat: cql.Float, gocql.TypeInet: cql.Inet, gocql.TypeInt: cql.Int,
	gocql.TypeSmallInt: cql.Smallint, gocql.TypeText: cql.Text, gocql.TypeVarchar: cql.Text,
	gocql.TypeTime: cql.Time, gocql.TypeTimestamp: cql.Timestamp, gocql.TypeTimeUUID: cql.TimeUUID,
	gocql.TypeTinyInt: cql.Tinyint, gocql.TypeUUID: cql.UUID, gocql.TypeVarint: cql.Varint,
}

func convertColumns(infos []gocql.ColumnInfo) ([]cql.Column, error) {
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

// convertType returns a type as the protocol describes it, which does not say what is frozen.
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
