package query

import (
	"errors"
	"reflect"
	"testing"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
)

func FuzzPagingState(f *testing.F) {
	state := pagingState{returned: 300, inPartition: 2}
	state.Key.Bytes, state.Rest = []byte("key"), mutation.Prefix([]byte("row"))
	state.Key.Token = cql.Token(state.Key.Bytes)
	whole := state.append(nil)
	for size := range len(whole) + 1 {
		f.Add(whole[:size])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		state, err := decodePagingState(data)
		if err != nil {
			if !errors.Is(err, errPagingState) || reflect.DeepEqual(data, whole) {
				t.Fatalf("refused with %v", err)
			}
			return
		}
		if state.returned < 0 || state.inPartition < 0 || state.Key.Token != cql.Token(state.Key.Bytes) {
			t.Fatalf("accepted %+v", state)
		}
		if again, err := decodePagingState(state.append(nil)); err != nil || !reflect.DeepEqual(again, state) {
			t.Fatalf("%+v came back as %+v, %v", state, again, err)
		}
	})
}
