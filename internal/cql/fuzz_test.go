package cql

import (
	"bytes"
	"encoding/json"
	"testing"
)

// fuzzParser checks that parse either refuses its input as Invalid, or gives a
// canonical value that every other method can take. Seeds come from show.
func fuzzParser(f *testing.F, types []*Type, show func(*Type, []byte) []byte, parse func(*Type, []byte) ([]byte, error)) {
	examples := make([][]byte, len(types))
	for i, typ := range types {
		examples[i] = valuesOf(typ).Example(i)
		f.Add(uint(i), show(typ, examples[i]))
	}
	f.Fuzz(func(t *testing.T, choice uint, input []byte) {
		typ := types[choice%uint(len(types))]
		value, err := parse(typ, input)
		if err != nil {
			requireInvalid(t, err)
			return
		}
		if again, changed, err := typ.canonical(value); changed || err != nil {
			t.Fatalf("%s %x is not canonical: it gave %x, %v", typ, value, again, err)
		}
		if text := typ.AppendJSON(nil, value); !json.Valid(text) {
			t.Fatalf("%s %x is not JSON: %s", typ, value, text)
		}
		if typ.Format(value) == "" || bytes.IndexByte([]byte{0x00, 0xFF}, typ.AppendOrdered(nil, value)[0]) >= 0 {
			t.Fatalf("%s %x has no literal, or its ordered form starts with a reserved byte", typ, value)
		}
		other := examples[choice%uint(len(types))]
		if order := typ.Compare(value, other); order != typ.Operand(value).CompareTo(other) || order != -typ.Operand(other).Compare(typ.Operand(value)) {
			t.Fatalf("%s %x and %x have no one order", typ, value, other)
		}
	})
}

func FuzzValue(f *testing.F) {
	fuzzParser(f, sampleTypes, func(_ *Type, value []byte) []byte { return value }, (*Type).Canonical)
}

func FuzzLiteral(f *testing.F) {
	show := func(t *Type, value []byte) []byte { return bytes.Trim(t.appendLiteral(nil, value), "'") }
	fuzzParser(f, sampleTypes[:KindList], show, func(t *Type, text []byte) ([]byte, error) { return t.parseText(string(text)) })
}

func FuzzJSON(f *testing.F) {
	fuzzParser(f, sampleTypes, func(t *Type, value []byte) []byte { return t.AppendJSON(nil, value) }, (*Type).ParseJSON)
}
