package mutation

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func drawKey(t *rapid.T) Key {
	return Key{Token: rapid.Int64Range(0, 1).Draw(t, "token"), Bytes: drawByte(t, 2)}
}

// drawWrites returns writes to a few partitions, with rows spread among the bounds of their range tombstones.
func drawWrites(t *rapid.T) []*Partition {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *Partition {
		p := &drawMutation(t).Partition
		for i := range p.Rows {
			p.Rows[i].Key = drawByte(t, lastBound)
		}
		p.Key = drawKey(t)
		p.Normalize()
		return p
	}), 0, 6).Draw(t, "writes")
}

func drawPageRequest(t *rapid.T) PageRequest {
	request := PageRequest{Read: Scan(0, AllTokens), Items: math.MaxInt32}
	request.Garbage = Garbage{Now: Seconds(rapid.IntRange(100, 105).Draw(t, "now")), Horizon: Seconds(rapid.IntRange(100, 103).Draw(t, "horizon"))}
	request.Reversed = rapid.Bool().Draw(t, "reversed")
	if rapid.Bool().Draw(t, "sliced") {
		bounds := rapid.SliceOfNDistinct(rapid.ByteRange(1, lastBound), 4, 4, rapid.ID).Draw(t, "bounds")
		slices.Sort(bounds)
		request.Slices = []Slice{{bounds[0:1], bounds[1:2]}, {bounds[2:3], bounds[3:4]}}
	}
	return request
}

// readPage merges the writes anew each time, since a read may change the rows that it is given.
func readPage(t *rapid.T, request PageRequest, writes []*Partition) (Page, []*Partition) {
	page, err := request.Page(func(read *Read, visitor Visitor) error { return read.Replay(Merge(writes), visitor) })
	if err != nil {
		t.Fatal(err)
	}
	partitions, err := page.Partitions()
	if err != nil {
		t.Fatal(err)
	}
	return page, partitions
}

func drawPosition(t *rapid.T, reversed bool) *Position {
	position := &Position{Key: drawKey(t), Rest: AllRows}
	switch bound := drawByte(t, lastBound); {
	case rapid.Bool().Draw(t, "between partitions"):
	case reversed:
		position.Rest.End = bound
	default:
		position.Rest.Start = bound
	}
	return position
}

func TestPagesJoinUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		writes, whole := drawWrites(t), drawPageRequest(t)
		want, all := readPage(t, whole, writes)
		var joined []*Partition
		for request := whole; ; {
			request.Items, request.Until = rapid.IntRange(1, 4).Draw(t, "items"), nil
			if until := drawPosition(t, whole.Reversed); rapid.Bool().Draw(t, "until") && (request.Resume == nil || whole.Compare(until, request.Resume) > 0) {
				request.Until = until
			}
			page, partitions := readPage(t, request, writes)
			if joined = append(joined, partitions...); page.Next == nil {
				break
			}
			if whole.Compare(page.Next, request.Until) > 0 || request.Resume != nil && whole.Compare(page.Next, request.Resume) <= 0 {
				t.Fatalf("a page from %v until %v ends at %v", request.Resume, request.Until, page.Next)
			}
			request.Resume = page.Next
		}
		if got, _ := readPage(t, whole, joined); !bytes.Equal(got.Data, want.Data) {
			t.Fatalf("the pages join up to\n%x, but the whole is\n%x", got.Data, want.Data)
		}
		if got, want := countRows(joined), countRows(all); got != want {
			t.Fatalf("the pages hold %d rows, but the whole holds %d", got, want)
		}
	})
}

func countRows(partitions []*Partition) (rows int) {
	for _, p := range partitions {
		rows += len(p.Rows)
	}
	return rows
}

func TestEqualDataMakesEqualPages(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		writes, request := drawWrites(t), drawPageRequest(t)
		want, _ := readPage(t, request, writes)
		// A replica that was filled from a page holds no garbage, as if it had been swept.
		_, swept := readPage(t, PageRequest{Read: Scan(0, AllTokens), Garbage: request.Garbage, Items: math.MaxInt32}, writes)
		repeated := rapid.Permutation(slices.Concat(writes, writes)).Draw(t, "order")
		for name, other := range map[string][]*Partition{"swept": swept, "repeated and reordered": repeated} {
			if got, _ := readPage(t, request, other); !bytes.Equal(got.Data, want.Data) {
				t.Fatalf("%s data makes the page\n%x, not\n%x", name, got.Data, want.Data)
			}
		}
	})
}
