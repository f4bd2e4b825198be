package main

import (
	"errors"
	"io"
	"net/netip"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/sibyltest"
)

func TestTheChecksNoticeWhatChangesBehindTheWriters(t *testing.T) {
	for _, tampering := range []string{
		"TRUNCATE soak.items", "TRUNCATE soak.events", "TRUNCATE soak.counters", "TRUNCATE soak.registers",
		"INSERT INTO soak.items (p, c, version) VALUES (-1, 0, 1)", "INSERT INTO soak.events (id) VALUES (-1)",
	} {
		t.Run(tampering, func(t *testing.T) {
			session, err := connect(netip.MustParseAddrPort(sibyltest.Start(t).Addr()), nil)
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			l, err := newLoad(session, 1, 1)
			for i := 0; err == nil && i < 300; i++ {
				err = l.writers[0].step()
			}
			if err != nil {
				t.Fatal(err)
			}
			if err := errors.Join(l.requireTables(session, gocql.Quorum), l.requireIndex(), session.Query(tampering).Exec()); err != nil {
				t.Fatal(err)
			}
			if err := l.requireTables(session, gocql.Quorum); !errors.Is(err, errWrong) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestOnlyLastingGrowthFails(t *testing.T) {
	judge := func(at func(minute int) float64) error {
		samples := make(history, 30)
		for minute := range samples {
			metrics := map[string]float64{}
			for _, g := range gauges {
				metrics[g.metric] = at(minute)
			}
			samples[minute] = sample{metrics, metrics, metrics}
		}
		return samples.requireFlat(io.Discard)
	}
	if err := judge(func(minute int) float64 { return float64(10*min(minute, 9) + 20*(minute%4)) }); err != nil {
		t.Errorf("filling up and then wavering: %v", err)
	}
	if err := judge(func(minute int) float64 { return float64(30 + minute) }); err == nil || !strings.Contains(err.Error(), "node 3, disk MiB: grew by 22%") {
		t.Errorf("a steady leak: %v", err)
	}
}
