package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/test/internal/client"
)

const reportFormat = `==== %s of -seed %d -schemas 1, after:
%s---- page size %d, prepared %t:
%s;
---- a
%s---- b
%s
`

// statement is one generated request.
type statement struct {
	client.Request
	isQuery bool
	// isDerived marks the definition of an index or a view, and isIndexed a query of a table that has indexes.
	isDerived, isIndexed bool
	// searchesStaticSet marks CONTAINS on a static set, in which Cassandra also finds deleted elements.
	searchesStaticSet bool
	// widened is a query of t with every cell added to its selectors.
	widened string
	// view is the view that a query reads, if any.
	view *view
	// delay is how far the time that the client states moves on before the statement.
	delay time.Duration
}

// tookEffect reports whether s is a write that was neither refused nor stopped by a condition.
func (s statement) tookEffect(result *client.Result) bool {
	notApplied := len(result.Rows) > 0 && bytes.Equal(result.Rows[0][0], cql.EncodeBool(false))
	return !s.isQuery && !result.Refused() && !notApplied
}

// comparison runs generated workloads against two servers.
type comparison struct {
	addressA, addressB string
	statements         int
	// maxDifferences ends a schema early, since later differences tend to repeat the first.
	maxDifferences int
	unpagedA       bool
	// verbose also reports the reference server's faults and contradictions.
	verbose bool
	keep    bool
	report  io.Writer
	tally   tally
}

// tally counts outcomes, so that agreement on nothing but errors or empty results shows.
type tally struct {
	writes, withRows, empty, refused, differences int
	// faults counts the statements on which the reference server broke, leaving nothing to compare with.
	faults int
	// contradictions counts the queries on which it disagreed with its own table.
	contradictions int
	// documented counts the differences that are meant.
	documented int
}

func (t tally) String() string {
	return fmt.Sprintf("%d differences, besides %d documented; agreed on %d writes, %d queries with rows, %d without, and %d refusals; a broke on %d and contradicted itself on %d",
		t.differences, t.documented, t.writes, t.withRows, t.empty, t.refused, t.faults, t.contradictions)
}

func (t *tally) agree(s statement, result *client.Result) {
	switch {
	case result.Refused():
		t.refused++
	case !s.isQuery:
		t.writes++
	case len(result.Rows) > 0:
		t.withRows++
	default:
		t.empty++
	}
}

func (c *comparison) run(firstSeed uint64, schemas int) error {
	for i := range schemas {
		seed := firstSeed + uint64(i)
		if err := c.runSchema(seed); err != nil {
			return fmt.Errorf("seed %d: %w", seed, err)
		}
		if c.verbose {
			fmt.Fprintf(c.report, "-- through seed %d: %s\n", seed, c.tally)
		}
	}
	return nil
}

// runSchema gives one workload a fresh keyspace on each server.
func (c *comparison) runSchema(seed uint64) (err error) {
	a, err := client.Open(c.addressA)
	if err != nil {
		return err
	}
	a.Keep = c.keep
	defer func() { err = errors.Join(err, a.Close()) }()
	b, err := client.Open(c.addressB)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	judge := &referee{address: c.addressA, keep: c.keep}
	defer func() { err = errors.Join(err, judge.close()) }()
	return c.runWorkload(a, b, judge, seed)
}

// runWorkload stops early once the servers may hold different data.
func (c *comparison) runWorkload(a, b *client.Session, judge *referee, seed uint64) error {
	var history strings.Builder // the writes since the last report
	differences := 0
	for s := range workload(seed, c.statements) {
		if s.delay > 0 {
			a.Advance(s.delay)
			b.Advance(s.delay)
			fmt.Fprintf(&history, "-- %s later\n", s.delay)
		}
		resultA, resultB, err := c.send(a, b, s.Request)
		if err != nil {
			return fmt.Errorf("%s: %w", s.Text, err)
		}
		if s.isDerived {
			if err := errors.Join(a.AwaitBuilds(), b.AwaitBuilds()); err != nil {
				return fmt.Errorf("%s: %w", s.Text, err)
			}
		}
		judge.note(s)
		differs, excused := resultB.Faulted() || !resultA.Faulted() && !resultA.Equal(resultB), false
		if differs {
			if excused, err = agreeOnAllCells(a, b, s, resultA, resultB); err == nil && !excused {
				excused, err = judge.blamesReference(a, b, s, resultA, resultB)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", s.Text, err)
			}
		}
		report := func(title string) {
			fmt.Fprintf(c.report, reportFormat, title, seed, &history, s.PageSize, s.Prepare, s.Text, resultA, resultB)
			history.Reset()
		}
		switch {
		case excused:
			if c.tally.contradictions++; c.verbose {
				report("contradiction")
			}
		case differs && !resultB.Faulted() && isDocumented(s, resultA, resultB):
			c.tally.documented++
		case differs:
			c.tally.differences++
			differences++
			report(fmt.Sprint("difference ", differences))
			if judge.filtered != nil {
				fmt.Fprintf(c.report, "---- a without indexes\n%s\n", judge.filtered)
			}
		case resultA.Faulted():
			if c.tally.faults++; c.verbose {
				report("fault")
			}
		default:
			c.tally.agree(s, resultA)
			if s.tookEffect(resultA) {
				fmt.Fprintf(&history, "%s;\n", s.Text)
			}
			continue
		}
		dataMayDiffer := s.tookEffect(resultA) || s.tookEffect(resultB)
		if dataMayDiffer || differences > 0 && differences == c.maxDifferences {
			break
		}
	}
	return nil
}

// send returns both servers' answers. Cassandra's paging has faults, chiefly with
// GROUP BY, so where a paged query differs, a's unpaged answer is the one that counts.
func (c *comparison) send(a, b *client.Session, request client.Request) (resultA, resultB *client.Result, err error) {
	if resultB, err = run(b, request); err != nil {
		return nil, nil, fmt.Errorf("server b: %w", err)
	}
	if c.unpagedA {
		request.PageSize = 0
	}
	resultA, err = run(a, request)
	if err == nil && request.PageSize > 0 && !resultA.Equal(resultB) {
		request.PageSize = 0
		resultA, err = run(a, request)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("server a: %w", err)
	}
	return resultA, resultB, nil
}

// run hides what is free to differ: the session's keyspace, which DESCRIBE shows, and the bits of a NaN.
func run(session *client.Session, request client.Request) (*client.Result, error) {
	result, err := session.Run(request)
	if err != nil {
		return nil, err
	}
	for _, row := range result.Rows {
		for i, value := range row {
			switch t := result.Columns[i].Type; {
			case strings.HasPrefix(request.Text, "DESCRIBE"):
				row[i] = bytes.ReplaceAll(value, []byte(session.Keyspace), []byte("ks"))
			case (t == cql.Float || t == cql.Double) && len(value) > 0 && t.Format(value) == "NaN":
				row[i] = bytes.Repeat([]byte{0xFF}, len(value))
			}
		}
	}
	return result, nil
}
