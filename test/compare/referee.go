package main

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/test/internal/client"
)

// referee decides whether a difference comes of the reference server's contradicting itself, as Cassandra's indexes and views can.
type referee struct {
	address string
	keep    bool
	// twin holds the schema's table without indexes or views. It is opened when first needed, and then given the pending statements.
	twin    *client.Session
	pending []statement
	// filtered is the twin's answer to the last statement, if it was asked.
	filtered *client.Result
}

func (r *referee) note(s statement) { r.pending, r.filtered = append(r.pending, s), nil }

func (r *referee) close() error {
	if r.twin == nil {
		return nil
	}
	r.twin.Keep = r.keep
	return r.twin.Close()
}

// blamesReference reports whether a's view differs from its base while b's does not, or a itself gives b's answer when it has no index.
func (r *referee) blamesReference(a, b *client.Session, s statement, resultA, resultB *client.Result) (bool, error) {
	if !s.isQuery || resultA.Refused() || resultB.Refused() {
		return false, nil
	}
	if s.view != nil {
		if isTrue, err := s.view.isTrueOn(a); isTrue || err != nil {
			return false, err
		}
		return s.view.isTrueOn(b)
	}
	if !s.isIndexed {
		return false, nil
	}
	if err := r.catchUp(); err != nil {
		return false, err
	}
	filtered, err := run(r.twin, client.Request{Text: strings.TrimSuffix(s.Text, allowFiltering) + allowFiltering})
	r.filtered = filtered
	return err == nil && filtered.Equal(resultB), err
}

func (r *referee) catchUp() (err error) {
	if r.twin == nil {
		if r.twin, err = client.Open(r.address); err != nil {
			return err
		}
	}
	for _, s := range r.pending {
		if r.twin.Advance(s.delay); s.isQuery || s.isDerived {
			continue
		}
		if _, err := r.twin.Run(s.Request); err != nil {
			return err
		}
	}
	r.pending = nil
	return nil
}

// isTrueOn reports whether a server's view holds what its base says it should.
func (v *view) isTrueOn(session *client.Session) (bool, error) {
	own, base := v.contents()
	var results [2]*client.Result
	for i, text := range []string{own, base} {
		result, err := session.Run(client.Request{Text: text})
		if err != nil {
			return false, err
		}
		result.Rows = slices.DeleteFunc(result.Rows, func(row [][]byte) bool {
			return slices.ContainsFunc(row[:len(v.primaryKey())], func(value []byte) bool { return value == nil })
		})
		slices.SortFunc(result.Rows, func(a, b [][]byte) int { return slices.CompareFunc(a, b, bytes.Compare) })
		results[i] = result
	}
	return results[0].Equal(results[1]), nil
}
