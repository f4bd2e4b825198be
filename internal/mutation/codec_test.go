package mutation

import (
	"testing"

	"pgregory.net/rapid"
)

func roundTrip(t rapid.TB, m *Mutation) *Mutation {
	t.Helper()
	decoded := new(Mutation)
	err := decoded.Decode(m.Append(nil))
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestMutationRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawMutation(t)
		m.Table, m.Epoch = StorageID(rapid.Uint64().Draw(t, "table")), rapid.Uint64().Draw(t, "epoch")
		m.Created = Seconds(rapid.Int64().Draw(t, "created"))
		m.Key = Key{Token: rapid.Int64().Draw(t, "token"), Bytes: rapid.SliceOf(rapid.Byte()).Draw(t, "key")}
		requireSame(t, "mutation", roundTrip(t, m), m)
	})
}

func TestDecodeLeavesNothingOfThePreviousRow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		row, reused := drawRow(t), drawRow(t)
		row.Normalize()
		if err := reused.Decode(row.Key, row.Append(nil)); err != nil {
			t.Fatal(err)
		}
		requireSame(t, "row", reused, row)
	})
}

// Existing data folders hold these bytes, so a change to them needs a new format version.
func TestStoredBytes(t *testing.T) {
	written := Written(3, 5, 10)
	row := Row{Clustering: [][]byte{[]byte("c")}, Marker: written, Cells: []Cell{
		{Version: written, Column: 1, Value: []byte("v")},
		{Version: Tombstone(2, 10), Column: 2, Path: []byte("p"), Element: []byte("e")},
	}}
	requireSame(t, "row", row.Append(nil), []byte{1, 1, 'c', 2, 6, 15, 5, 0, 4, 1, 1, 'v', 11, 1, 10, 2, 1, 'p', 1, 'e', 0})
	tombstone := RangeTombstone{Slice{Start: []byte("a")}, Tombstone(2, 10)}
	requireSame(t, "range", tombstone.Append(nil), []byte{1, 'a', 3, 4, 10})
}

func FuzzDecode(f *testing.F) {
	for seed := range 8 {
		data := rapid.Custom(drawMutation).Example(seed).Append(nil)
		f.Add(data)
		f.Add(data[:len(data)/2])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var m Mutation
		if m.Decode(data) != nil {
			return
		}
		// Some bytes say what the encoder leaves out, such as an element with no path.
		canonical := roundTrip(t, &m)
		requireSame(t, "mutation", roundTrip(t, canonical), canonical)
		m.Normalize()
	})
}
