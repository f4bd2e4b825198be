package main

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"text/tabwriter"
	"time"
)

// printReports writes a table with a column for each server. For two, it adds how many
// times better the first did, so that more than one always favours the first.
func printReports(out io.Writer, s settings, reports []*report) error {
	fmt.Fprintf(out, "%d rows, %d requests in flight\n\n", s.rows, s.concurrency)
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "workload\tmeasure")
	for _, r := range reports {
		fmt.Fprint(table, "\t", r.name)
	}
	if len(reports) == 2 {
		fmt.Fprint(table, "\ttimes better: ", reports[0].name)
	}
	fmt.Fprintln(table)

	line := func(group, measure string, advantage func(a, b float64) float64, figure func(*report) float64) {
		fmt.Fprint(table, group, "\t", measure)
		for _, r := range reports {
			fmt.Fprint(table, "\t", formatNumber(figure(r)))
		}
		if len(reports) == 2 {
			fmt.Fprint(table, "\t", formatNumber(advantage(figure(reports[0]), figure(reports[1]))))
		}
		fmt.Fprintln(table)
	}
	line("start", "first answer, ms", lessIsBetter, func(r *report) float64 { return millis(r.startup) })
	line("", "idle memory, MiB", lessIsBetter, func(r *report) float64 { return float64(r.idleMemory) / (1 << 20) })
	for i, w := range s.workloads {
		line(w.name, "operations/s", moreIsBetter, func(r *report) float64 { return r.results[i].rate() })
		line("", "p50, ms", lessIsBetter, func(r *report) float64 { return millis(r.results[i].p50) })
		line("", "p99, ms", lessIsBetter, func(r *report) float64 { return millis(r.results[i].p99) })
		line("", "server CPU, µs each", lessIsBetter, func(r *report) float64 { return r.results[i].cpuMicros() })
	}
	return table.Flush()
}

func moreIsBetter(a, b float64) float64 { return a / b }
func lessIsBetter(a, b float64) float64 { return b / a }

func millis(d time.Duration) float64 { return d.Seconds() * 1e3 }

// formatNumber gives at least three digits, or a dash for what was not measured.
func formatNumber(n float64) string {
	if n <= 0 || math.IsNaN(n) || math.IsInf(n, 0) {
		return "-"
	}
	return strconv.FormatFloat(n, 'f', max(0, 2-int(math.Floor(math.Log10(n)))), 64)
}
