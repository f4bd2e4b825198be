package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// measure is a figure that a table shows for each server.
type measure struct {
	title string
	of    func(result) float64
	// compared adds, for two servers, how many times less the first took.
	compared bool
	// shared is set if it is the same for all servers.
	shared bool
}

var (
	costMeasures = []measure{
		{title: "CPU µs", of: func(r result) float64 { return r.closed.cpuMicros() }, compared: true},
		{title: "ops/s", of: func(r result) float64 { return r.closed.rate() }},
	}
	latencyMeasures = []measure{
		{title: "p50 ms", of: func(r result) float64 { return millis(r.closed.p50) }},
		{title: "p99 ms", of: func(r result) float64 { return millis(r.closed.p99) }},
		{title: "Fixed rate, ops/s", of: func(r result) float64 { return r.rate }, shared: true},
		{title: "p99 ms at that rate", of: func(r result) float64 { return millis(r.open.p99) }, compared: true},
	}
	footprintMeasures = []measure{{of: func(r result) float64 { return r.footprint }, compared: true}}
)

// line is a row of a table: a result for each server.
type line struct {
	label   string
	results []result
}

// printReports writes Markdown tables, aligned so that they can also be read as they are.
func printReports(out io.Writer, s settings, reports []*report) error {
	lineOf := func(label string, of func(*report) result) line {
		l := line{label: label}
		for _, r := range reports {
			l.results = append(l.results, of(r))
		}
		return l
	}
	footprints := []line{
		lineOf("start: ms to the first answer", func(r *report) result { return result{footprint: millis(r.startup)} }),
		lineOf("start: MiB of idle memory", func(r *report) result { return result{footprint: float64(r.idleMemory) / (1 << 20)} }),
		lineOf("all: MiB of peak memory of a node", func(r *report) result { return result{footprint: float64(r.peakMemory) / (1 << 20)} }),
	}
	var timed []line
	for i, w := range s.workloads {
		if of := func(r *report) result { return r.results[i] }; w.footprint != nil {
			footprints = append(footprints, lineOf(w.name+": "+w.unit, of))
		} else {
			timed = append(timed, lineOf(w.name, of))
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprintf(table, "Rows: %d. Nodes: %d. Replicas: %d.\n", s.rows, s.nodes, s.replicas)
	printTable(table, reports, costMeasures, timed)
	printTable(table, reports, latencyMeasures, timed)
	printTable(table, reports, footprintMeasures, footprints)
	return table.Flush()
}

func printTable(out io.Writer, reports []*report, measures []measure, lines []line) {
	if len(lines) == 0 {
		return
	}
	titles, rows := []string{"Workload"}, make([][]string, len(lines))
	for i, l := range lines {
		rows[i] = []string{l.label}
	}
	addColumn := func(title string, of func([]result) float64) {
		titles = append(titles, title)
		for i, l := range lines {
			rows[i] = append(rows[i], formatNumber(of(l.results)))
		}
	}
	for _, m := range measures {
		if m.shared {
			addColumn(m.title, func(all []result) float64 { return max(m.of(all[0]), m.of(all[len(all)-1])) })
			continue
		}
		for i, r := range reports {
			addColumn(strings.TrimSuffix(r.name+", "+m.title, ", "), func(all []result) float64 { return m.of(all[i]) })
		}
		if m.compared && len(reports) == 2 {
			addColumn("Times better", func(all []result) float64 { return m.of(all[1]) / m.of(all[0]) })
		}
	}
	fmt.Fprintln(out)
	for _, row := range slices.Insert(rows, 0, titles, slices.Repeat([]string{"---"}, len(titles))) {
		fmt.Fprintf(out, "| %s\t|\n", strings.Join(row, "\t| "))
	}
}

func millis(d time.Duration) float64 { return d.Seconds() * 1e3 }

// formatNumber gives at least three digits, or a dash for what was not measured.
func formatNumber(n float64) string {
	if n <= 0 || math.IsNaN(n) || math.IsInf(n, 0) {
		return "-"
	}
	return strconv.FormatFloat(n, 'f', max(0, 2-int(math.Floor(math.Log10(n)))), 64)
}
