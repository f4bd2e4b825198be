package form

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sibyldb/sibyl/internal/cql"
)

func drawType(t *rapid.T, depth int) *cql.Type {
	last := cql.KindVector
	if depth == 0 {
		last = cql.KindVarint
	}
	kind := cql.Kind(rapid.IntRange(0, int(last)).Draw(t, "kind"))
	if native := cql.Native(kind.String()); native != nil {
		return native
	}
	typ := &cql.Type{Kind: kind, Frozen: true, Params: []*cql.Type{drawType(t, depth-1)}, Dimension: 2, Fields: []string{"a", `A "`}}
	if isObject(typ) || hasFields(typ) {
		typ.Params = append(typ.Params, drawType(t, depth-1))
	}
	if (kind == cql.KindSet || kind == cql.KindMap) && typ.Params[0].HasDuration() {
		typ.Params[0] = cql.Text
	}
	return typ
}

// drawValue gives any bytes that a server would store, however odd.
func drawValue(t *rapid.T, typ *cql.Type) []byte {
	if typ == cql.Text {
		return []byte(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"null", "raw(0x)", `\ufffd`, " "})).Draw(t, "text"))
	}
	for {
		value := []byte{}
		if typ.IsNative() {
			size := rapid.SampledFrom([]int{0, 1, 2, 3, 4, 8, 16}).Draw(t, "size")
			value = append(value, rapid.SliceOfN(rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte{0, 0x7f, 0xff})), size, size).Draw(t, "bytes")...)
		} else {
			count := 2
			if typ.IsCollection() {
				count = len(typ.Params) * rapid.IntRange(0, 3).Draw(t, "count")
			}
			parts := make([][]byte, count)
			for i := range parts {
				for present := !hasFields(typ) || rapid.Bool().Draw(t, "present"); present; present = typ.Kind == cql.KindVector && len(parts[i]) == 0 {
					parts[i] = drawValue(t, partType(typ, i))
				}
			}
			value = typ.Join(parts)
		}
		if value, err := typ.Canonical(value); err == nil {
			return value
		}
	}
}

func TestEveryValueComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			typ := drawType(t, 3)
			value := drawValue(t, typ)
			text, asJSON := AppendText(nil, typ, value), AppendJSON(nil, typ, value)
			if got, err := plain.Text(typ, string(text)); err != nil || got == nil || !bytes.Equal(got, value) {
				t.Fatalf("%s %x as text is %s, which gives %x, %v", typ, value, text, got, err)
			}
			if !json.Valid(asJSON) {
				t.Fatalf("%s %x is not JSON: %s", typ, value, asJSON)
			}
			if got, err := plain.JSON(typ, string(asJSON)); err != nil || got == nil || !bytes.Equal(got, value) {
				t.Fatalf("%s %x as JSON is %s, which gives %x, %v", typ, value, asJSON, got, err)
			}
		}
	})
}

func TestConventions(t *testing.T) {
	german := Conventions{Locale: "de_DE"}
	for _, test := range []struct {
		conventions Conventions
		t           *cql.Type
		// want is the value's text, or part of the error.
		text, want string
	}{
		{german, cql.Double, "-1.234,5", "-1234.5"},
		{german, cql.Double, "1.5", "as -locale writes it"},
		{german, cql.ListOf(cql.Double), "[1.5]", "[1.5]"},
		{Conventions{Locale: "fr_FR"}, cql.Int, "1 234", "1234"},
		{Conventions{Locale: "en_US"}, cql.Int, "1,23", "as -locale writes it"},
		{Conventions{}, cql.Int, "7.000", "-locale de_DE"},
		{Conventions{}, cql.Tinyint, "128", "tinyint holds"},
		{Conventions{}, cql.Float, "1e39", "float holds"},
		{Conventions{}, cql.Double, "5d", "not a number"},
		{Conventions{}, cql.Date, "45292", "--codec.date"},
		{Conventions{}, cql.Time, "1330", "--codec.time"},
		{Conventions{Time: "h:mm a"}, cql.Time, "1:30 PM", "13:30:00.000000000"},
		{Conventions{}, cql.Timestamp, "01-02-24 10:00", "--codec.timestamp"},
		{Conventions{}, cql.Timestamp, "2023-02-30 10:00", "--codec.timestamp"},
		{Conventions{}, cql.Timestamp, "1700000000", "--codec.unit"},
		{Conventions{Unit: "SECONDS"}, cql.Timestamp, "1700000000", "2023-11-14T22:13:20.000Z"},
		{Conventions{TimeZone: "Europe/Paris"}, cql.Timestamp, "2024-07-01 12:00", "2024-07-01T10:00:00.000Z"},
		{Conventions{TimeZone: "Europe/Paris"}, cql.Timestamp, "2024-07-01 12:00:00.000+0000", "2024-07-01T12:00:00.000Z"},
		{Conventions{TimeZone: "Asia/Tokyo", Timestamp: "M/d/yyyy H:mm"}, cql.Timestamp, "7/1/2024 9:00", "2024-07-01T00:00:00.000Z"},
		{Conventions{Booleans: []string{"WAHR:FALSCH"}}, cql.Boolean, "wahr", "true"},
		{Conventions{}, cql.Inet, "10.1", "not an IP address"},
		{Conventions{}, cql.Blob, "cafe", "after 0x"},
		{Conventions{}, cql.SetOf(cql.Text), "{'a'}", "not JSON"},
		{Conventions{}, cql.SetOf(cql.Text), `["\ud800"]`, "surrogate"},
		{Conventions{}, cql.ListOf(cql.Int), "[null]", "cannot hold null"},
	} {
		parser, err := NewParser(test.conventions)
		if err != nil {
			t.Fatal(err)
		}
		value, err := parser.Text(test.t, test.text)
		if err != nil && !strings.Contains(err.Error(), test.want) || err == nil && string(AppendText(nil, test.t, value)) != test.want {
			t.Errorf("%s %q gives %s, %v; want %s", test.t, test.text, test.t.Format(value), err, test.want)
		}
	}
}

func FuzzText(f *testing.F) {
	pair := &cql.Type{Kind: cql.KindUDT, Fields: []string{"a", "b"}, Params: []*cql.Type{cql.Timestamp, cql.VectorOf(cql.Float, 2)}}
	types := []*cql.Type{cql.MapOf(cql.TupleOf(cql.Decimal, cql.Blob), pair), cql.Timestamp, cql.Date, cql.Double, cql.ListOf(cql.Duration)}
	f.Add(`{"[1.0, \"0x\"]": {"a": "2024-01-31 10:00", "b": [1, "NaN"]}}`)
	f.Add("2024-01-31")
	f.Fuzz(func(t *testing.T, text string) {
		for _, typ := range types {
			value, err := plain.Text(typ, text)
			if err != nil || value == nil {
				continue
			}
			if _, err := plain.Text(typ, string(AppendText(nil, typ, value))); err != nil {
				t.Errorf("%s %q is read, but its own text is not: %v", typ, text, err)
			}
		}
	})
}
