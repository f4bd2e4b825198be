package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/sibyldb/sibyl/sibyltest"
)

func TestPageSizeDoesNotChangeAnswers(t *testing.T) {
	const schemas, statements = 12, 250
	var report strings.Builder
	c := comparison{
		addressA: sibyltest.Start(t).Addr(), addressB: sibyltest.Start(t).Addr(),
		statements: statements, maxDifferences: 1, unpagedA: true, verbose: true, report: &report,
	}
	if err := c.run(1, schemas); err != nil {
		t.Fatal(err)
	}
	if c.tally.differences > 0 || c.tally.faults > 0 || c.tally.contradictions > 0 {
		t.Fatalf("%s%s", &report, c.tally)
	}
	// Two servers that refused everything, or stored nothing, would agree too.
	const total = schemas * statements
	if c.tally.withRows < total/5 || c.tally.writes < total/4 || c.tally.refused < total/20 {
		t.Errorf("the workload is lopsided: %s", c.tally)
	}
}

func TestSeedDecidesWorkload(t *testing.T) {
	texts := func(seed uint64) []string {
		return each(slices.Collect(workload(seed, 100)), func(s statement) string { return s.Text })
	}
	for seed := range uint64(20) {
		if !slices.Equal(texts(seed), texts(seed)) {
			t.Errorf("seed %d gives two workloads", seed)
		}
		if slices.Equal(texts(seed), texts(seed+1)) {
			t.Errorf("seeds %d and %d give one workload", seed, seed+1)
		}
	}
}
