package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/sibyldb/sibyl/internal/cql"
)

func TestResponses(t *testing.T) {
	v3, v4, v5 := Reply{Version: V3, Stream: 7}, Reply{Version: V4, Stream: 7}, Reply{Version: V5, Stream: 7}
	warned := func(r Reply) Reply { r.Warnings = []string{"w"}; return r }
	function := &cql.Error{Code: cql.FunctionError, Message: "m", Keyspace: "k", Name: "f", Arguments: []string{"a"}}
	columns := []cql.Column{{Keyspace: "k", Table: "t", Name: "c", Type: cql.Int}}
	const specs = "00016b 000174 000163 0009"
	metadata := NewMetadata(columns)
	id := fmt.Sprintf("0010%x", metadata.ID())
	prepared := Prepared{ID: []byte{0xaa}, Markers: columns, PartitionKey: []uint16{0}, Result: NewMetadata(nil)}
	twoTables := append([]cql.Column{{Keyspace: "k", Table: "u", Name: "c", Type: cql.Int}}, columns...)

	tests := []struct {
		name         string
		got          []byte
		header, body string
	}{
		{"warning", warned(v4).AppendVoid(nil), "8408000708", "0001 000177 00000001"},
		{"no warning in v3", warned(v3).AppendVoid(nil), "8300000708", "00000001"},
		{"plain error", v4.AppendError(nil, errors.New("m\xff")), "8400000700", "00000000 00046defbfbd"},
		{
			"unavailable", v4.AppendError(nil, &cql.Error{Code: cql.Unavailable, Consistency: cql.Two, Required: 2, Alive: 1}),
			"8400000700", "00001000 0000 0002 00000002 00000001",
		},
		{"function failure", v4.AppendError(nil, function), "8400000700", "00001400 00016d 00016b 000166 0001 000161"},
		{"function failure in v3", v3.AppendError(nil, function), "8300000700", "00002200 00016d"},
		{"already exists", v4.AppendError(nil, &cql.Error{Code: cql.AlreadyExists, Keyspace: "k"}), "8400000700", "00002400 0000 00016b 0000"},
		{"prepared in v3", v3.AppendPrepared(nil, prepared), "8300000708", "00000004 0001aa 00000001 00000001" + specs + "00000004 00000000"},
		{
			"prepared in v5", v5.AppendPrepared(nil, prepared), "8500000708",
			"00000004 0001aa 0010d41d8cd98f00b204e9800998ecf8427e 00000001 00000001 00000001 0000" + specs + "00000004 00000000",
		},
		{
			"rows of two tables", v4.AppendRows(nil, &Rows{Columns: twoTables}), "8400000708",
			"00000002 00000000 00000002 00016b 000175 000163 0009" + specs + "00000000",
		},
		{
			"rows without columns", v4.AppendRows(nil, &Rows{Columns: columns, Metadata: metadata, Detail: NoColumns}),
			"8400000708", "00000002 00000004 00000001 00000000",
		},
		{
			"rows with changed columns",
			append(v5.AppendRows(nil, &Rows{
				Columns: columns, Metadata: metadata, Detail: ChangedColumns, PagingState: []byte{0xdd}, Count: 1, DataSize: 4,
			}), 0, 0, 0, 0),
			"8500000708", "00000002 0000000b 00000001 00000001dd" + id + specs + "00000001 00000000",
		},
	}
	for _, test := range tests {
		if want := appendBytes(unhex(test.header), unhex(test.body)); !bytes.Equal(test.got, want) {
			t.Errorf("%s:\n got %x\nwant %x", test.name, test.got, want)
		}
	}
}

func TestNewerTypesAreCustomInOlderVersions(t *testing.T) {
	custom := func(t *cql.Type) string { return fmt.Sprintf("0000%x", appendString(nil, t.ClassName())) }
	vector := cql.VectorOf(cql.Float, 3)
	udt := &cql.Type{Kind: cql.KindUDT, Keyspace: "k", Name: "u", Fields: []string{"f"}, Params: []*cql.Type{cql.TupleOf(cql.Date)}}
	for _, test := range []struct {
		version Version
		t       *cql.Type
		want    string
	}{
		{V5, cql.MapOf(cql.Text, cql.Duration), "0021 000d 0015"},
		{V4, cql.Duration, custom(cql.Duration)},
		{V4, udt, "0030 00016b 000175 0001 000166 0031 0001 0011"},
		{V3, cql.Date, custom(cql.Date)},
		{V5, vector, custom(vector)},
	} {
		if got := appendType(nil, test.version, test.t); !bytes.Equal(got, unhex(test.want)) {
			t.Errorf("%s in %s: got %x, want %s", test.t, test.version, got, test.want)
		}
	}
}

func TestLongStringIsCutBetweenCharacters(t *testing.T) {
	got := appendString(nil, strings.Repeat("é", math.MaxUint16))
	if want := appendShortBytes(nil, bytes.Repeat([]byte("é"), math.MaxUint16/2)); !bytes.Equal(got, want) {
		t.Errorf("got %d bytes, want %d", len(got), len(want))
	}
}
