package index

import (
	"bytes"
	"slices"

	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/wire"
)

// Search asks one node for the first rows that may match a query.
type Search struct {
	// Storage is that of the index's entries.
	Storage mutation.StorageID
	Query
	// Refs are the rows of the base to consider.
	Refs mutation.Slice
	// Limit is about how many are wanted. Effort bounds the entries that are read for Ranges.
	Limit, Effort int
}

// Found answers a Search. It has, in order, all the refs that lie before Reach.
type Found struct {
	Refs  []Ref
	Reach []byte
}

// Reader answers a read from a node's storage.
type Reader func(*mutation.Read, mutation.Visitor) error

// Run searches the entries of an index.
func (s *Search) Run(base *schema.Table, index *schema.Index, read Reader) (Found, error) {
	if len(s.Ranges) > 0 {
		return s.runRanges(base, index, read)
	}
	parts := []Found{{Reach: s.Refs.End}}
	for _, term := range s.Terms {
		found, within := Found{Reach: s.Refs.End}, mutation.Slice{Start: slices.Concat(term, s.Refs.Start), End: slices.Concat(term, s.Refs.End)}
		var key mutation.Key
		if index.IsGlobal() {
			key, within = PartitionOf(term), s.Refs
		}
		err := eachEntry(read, index, key, within, func(e Entry) bool {
			if len(found.Refs) == s.Limit {
				found.Reach = bytes.Clone(e.Ref)
				return false
			}
			if s.Refs.Contains(e.Ref) {
				found.Refs = append(found.Refs, bytes.Clone(e.Ref))
			}
			return true
		})
		if err != nil {
			return found, err
		}
		parts = append(parts, found)
	}
	return Union(parts, s.Limit), nil
}

// runRanges must read all the entries in the ranges, since they are not in the order of their rows.
// If those are many, matches are likely to be dense in the base, so it reads some of that instead.
func (s *Search) runRanges(base *schema.Table, index *schema.Index, read Reader) (Found, error) {
	found, left := Found{Reach: s.Refs.End}, s.Effort
	for _, within := range s.Ranges {
		err := eachEntry(read, index, mutation.Key{}, within, func(e Entry) bool {
			if left--; s.Refs.Contains(e.Ref) && bytes.Compare(e.Ref, found.Reach) < 0 && s.Accepts(e.Term) {
				if found.Refs = append(found.Refs, bytes.Clone(e.Ref)); len(found.Refs) > 4*s.Limit {
					found = Union([]Found{found}, s.Limit)
				}
			}
			return left >= 0
		})
		if err != nil {
			return found, err
		}
	}
	if left < 0 {
		return s.filterBase(base, index, read)
	}
	return Union([]Found{found}, s.Limit), nil
}

// entriesPerRow is about how many entries can be read for the cost of one base row.
const entriesPerRow = 4

func (s *Search) filterBase(base *schema.Table, index *schema.Index, read Reader) (Found, error) {
	request := mutation.PageRequest{Read: mutation.Scan(base.Storage, TokensOf(s.Refs))}
	if len(s.Refs.Start) >= refHeader {
		key, row := Ref(s.Refs.Start).Split()
		request.Resume = &mutation.Position{Key: key, Rest: mutation.Slice{Start: row, End: mutation.AllRows.End}}
	}
	found := Found{Reach: s.Refs.End}
	for left := s.Effort / entriesPerRow; left > 0 && len(found.Refs) < s.Limit; left -= request.Items {
		request.Items = min(left, max(s.Limit, 64))
		page, err := request.Page(read)
		if err != nil {
			return found, err
		}
		partitions, err := page.Partitions()
		if err != nil {
			return found, err
		}
		for _, p := range partitions {
			for _, e := range Entries(base, index, p) {
				if s.Refs.Contains(e.Ref) && s.Accepts(e.Term) {
					found.Refs = append(found.Refs, e.Ref)
				}
			}
		}
		if request.Resume, found.Reach = page.Next, s.Refs.End; page.Next == nil {
			break
		}
		if index.IsPerPartition(base) && len(page.Next.Rest.Start) > 0 {
			// The start of a partition tells all that such an index takes from it.
			page.Next.Rest.Start = mutation.AllRows.End
		}
		if next := RefOf(page.Next.Key, page.Next.Rest.Start); s.Refs.Contains(next) {
			found.Reach = next
		} else {
			break
		}
	}
	return Union([]Found{found}, s.Limit), nil
}

// Union returns the first refs, up to a limit, that any of some answers has. It reaches no further than they all do.
func Union(parts []Found, limit int) Found {
	all := parts[0]
	for _, part := range parts[1:] {
		if all.Refs = append(all.Refs, part.Refs...); bytes.Compare(part.Reach, all.Reach) < 0 {
			all.Reach = part.Reach
		}
	}
	slices.SortFunc(all.Refs, compareRefs)
	all.Refs = slices.CompactFunc(all.Refs, func(a, b Ref) bool { return bytes.Equal(a, b) })
	end, _ := slices.BinarySearchFunc(all.Refs, Ref(all.Reach), compareRefs)
	if end > limit {
		end, all.Reach = limit, all.Refs[limit]
	}
	all.Refs = all.Refs[:end]
	return all
}

func compareRefs(a, b Ref) int { return bytes.Compare(a, b) }

// RulesOut reports whether f shows that a row does not match.
func (f *Found) RulesOut(ref Ref) bool {
	_, found := slices.BinarySearchFunc(f.Refs, ref, compareRefs)
	return !found && bytes.Compare(ref, f.Reach) < 0
}

// eachEntry gives visit some entries, which last only for the call, while it returns true.
func eachEntry(read Reader, index *schema.Index, key mutation.Key, within mutation.Slice, visit func(Entry) bool) error {
	return read(&mutation.Read{Table: index.Entries.Storage, Keys: []mutation.Key{key}, Slices: []mutation.Slice{within}},
		rowVisitor(func(row *mutation.Row) bool { return visit(EntryAt(index, key, row.Key)) }))
}

type rowVisitor func(*mutation.Row) bool

func (rowVisitor) Begin(mutation.Key, mutation.Version, *mutation.Row) error { return nil }
func (rowVisitor) Range(mutation.RangeTombstone) error                       { return nil }
func (rowVisitor) End() error                                                { return nil }

func (visit rowVisitor) Row(row *mutation.Row) error {
	if !visit(row) {
		return mutation.ErrStop
	}
	return nil
}

// Encode returns the bytes of a search.
func (s *Search) Encode() []byte {
	e := wire.Encoder{Data: make([]byte, 0, 128)}
	e.Uint(uint64(s.Storage))
	s.encode(&e)
	e.Bytes(s.Refs.Start)
	e.Bytes(s.Refs.End)
	e.Uint(uint64(s.Limit))
	e.Uint(uint64(s.Effort))
	return e.Data
}

// DecodeSearch reads what Search.Encode wrote.
func DecodeSearch(data []byte) (*Search, error) {
	d := wire.Decoder{Data: data}
	s := &Search{
		Storage: mutation.StorageID(d.Uint()), Query: decodeQuery(&d),
		Refs: mutation.Slice{Start: d.Bytes(), End: d.Bytes()}, Limit: int(d.Uint()), Effort: int(d.Uint()),
	}
	return s, d.Err
}

// Encode returns the bytes of an answer.
func (f *Found) Encode() []byte {
	e := wire.Encoder{Data: make([]byte, 0, 128)}
	encodeList(&e, f.Refs)
	e.Bytes(f.Reach)
	return e.Data
}

// DecodeFound reads what Found.Encode wrote.
func DecodeFound(data []byte) (Found, error) {
	d := wire.Decoder{Data: data}
	found := Found{Refs: decodeList[Ref](&d), Reach: d.Bytes()}
	return found, d.Err
}
