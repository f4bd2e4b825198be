package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sibyldb/sibyl/internal/bulk"
)

// scanConcurrency is how many token ranges count and unload read at once.
const scanConcurrency = 8

var countModes = []string{"global", "hosts", "ranges", "partitions"}

func countCommand() *cobra.Command {
	b := newBulkRun("count -k KEYSPACE -t TABLE [-stats MODES]", "Count a table's rows: in all, by host, by token range, or in its largest partitions", scanConcurrency)
	var modes []string
	var partitions int
	b.flags.StringSliceVar(&modes, b.flags.name("stats", "stats.modes", "stats.mode"), []string{"global"}, "the `modes`: any of global, hosts, ranges and partitions")
	b.flags.IntVar(&partitions, b.flags.name("partitions", "stats.numPartitions"), 10, "the `number` of partitions to show")
	return b.command(func(ctx context.Context) error {
		if len(modes) == 0 || slices.ContainsFunc(modes, func(mode string) bool { return !slices.Contains(countModes, mode) }) {
			return fmt.Errorf("-stats takes any of global, hosts, ranges and partitions, not %q", modes)
		}
		if partitions < 1 {
			return errors.New("-partitions must be at least 1")
		}
		options := bulk.CountOptions{Places: slices.Contains(modes, "hosts") || slices.Contains(modes, "ranges")}
		if slices.Contains(modes, "partitions") {
			options.Partitions = partitions
		}
		var counts *bulk.Counts
		err := b.operate(ctx, func() (err error) {
			counts, err = bulk.Count(ctx, &b.job, options)
			return err
		})
		if err != nil {
			return err
		}
		return printRowCounts(b.OutOrStdout(), counts, modes)
	})
}

// printRowCounts follows dsbulk, which prints headings only for more than one mode.
func printRowCounts(w io.Writer, counts *bulk.Counts, modes []string) error {
	out := bufio.NewWriter(w)
	sections := map[string]struct {
		heading string
		tallies []bulk.Tally
	}{
		"global":     {"Total rows:", nil},
		"hosts":      {"Total rows per node:", counts.Hosts},
		"ranges":     {"Total rows per token range:", counts.Ranges},
		"partitions": {"Total rows per partition:", counts.Partitions},
	}
	for _, mode := range countModes {
		if !slices.Contains(modes, mode) {
			continue
		}
		if len(modes) > 1 {
			fmt.Fprintln(out, sections[mode].heading)
		}
		if mode == "global" {
			fmt.Fprintln(out, counts.Total)
		}
		for _, tally := range sections[mode].tallies {
			fmt.Fprintf(out, "%s %d %.2f\n", tally.Name, tally.Rows, 100*float64(tally.Rows)/float64(max(counts.Total, 1)))
		}
	}
	return out.Flush()
}
