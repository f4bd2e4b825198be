package function

import (
	"errors"

	"github.com/sibyldb/sibyl/internal/cql"
)

// addEncodings declares the functions that turn values to and from blobs, JSON and tokens.
func (l *library) addEncodings() {
	names := []string{"varchar"}
	for kind := range cql.KindList {
		if kind != cql.KindBlob {
			names = append(names, kind.String())
		}
	}
	for _, name := range names {
		t := cql.Native(name)
		l.addWithOldName(name+"_as_blob", unary(t, cql.Blob, identity).takingNull())
		for _, name := range []string{"blob_as_" + name, oldName("blob_as_" + name)} {
			l.add(name, fromBlob(name, t))
		}
	}
	for name, t := range map[string]template{"to_json": toJSON, "from_json": fromJSON} {
		l.templates[name], l.templates[oldName(name)] = t, t
	}
	l.templates["token"] = token
}

func fromBlob(name string, t *cql.Type) *Function {
	return scalar(t, func(args [][]byte) ([]byte, error) {
		value, err := t.Canonical(args[0])
		if err != nil {
			return nil, cql.Invalidf("In call to function %s.%s, value 0x%x is not a valid binary representation for type %s", Keyspace, name, args[0], t)
		}
		return value, nil
	}, cql.Blob)
}

func toJSON(call *Call) (*Function, error) {
	t, err := call.subject("any", 1, 1, nil)
	if err != nil {
		return nil, err
	}
	f := scalar(cql.Text, func(args [][]byte) ([]byte, error) {
		if isAbsent(t, args[0]) {
			return t.AppendJSONWithin(nil, nil)
		}
		return t.AppendJSONWithin(nil, args[0])
	}, t)
	f.Inflates = true
	return f.takingNull(), nil
}

func fromJSON(call *Call) (*Function, error) {
	t := call.Receiver
	if t == nil {
		return nil, mismatchf("%s() cannot be used in the selection clause of a SELECT statement", call.Name)
	}
	f := scalar(t, func(args [][]byte) ([]byte, error) {
		value, err := t.ParseJSON(args[0])
		if err != nil {
			// Dropping its class makes this a failure of the function.
			return nil, errors.New(err.Error())
		}
		return value, nil
	}, cql.Text)
	f.Adapts = true
	return f, nil
}

func token(call *Call) (*Function, error) {
	table := call.Table
	params := make([]*cql.Type, len(table.PartitionKey))
	for i, column := range table.PartitionKey {
		params[i] = column.Type
	}
	return scalar(cql.Bigint, func(args [][]byte) ([]byte, error) {
		for _, arg := range args {
			if arg == nil {
				return nil, nil
			}
		}
		return cql.EncodeInt64(table.Key(args).Token), nil
	}, params...).takingNull(), nil
}
