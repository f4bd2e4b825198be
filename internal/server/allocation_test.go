//go:build !race

// The race detector makes sync.Pool drop what it is given.

package server

import "testing"

func TestExecuteDoesNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(200, roundTrip(t, 16)); n != 0 {
		t.Errorf("%v allocations for each burst", n)
	}
}
