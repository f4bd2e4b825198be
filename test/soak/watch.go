package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	mebibyte = 1 << 20
	// allowedGrowth is how far a mean over the last third of a run may exceed that over the middle
	// third. What grows steadily from nothing exceeds it by two thirds.
	allowedGrowth = 0.15
	diskMetric    = "data_folder_bytes"
)

// gauge is a figure that must not grow.
type gauge struct {
	title, metric string
	unit          float64
	// outlivesKill is set if a restart does not reset it, so that it tells of every node.
	outlivesKill bool
}

var gauges = []gauge{
	{title: "resident MiB", metric: "process_resident_memory_bytes", unit: mebibyte},
	{title: "goroutines", metric: "go_goroutines", unit: 1},
	{title: "open files", metric: "process_open_fds", unit: 1},
	{title: "disk MiB", metric: diskMetric, unit: mebibyte, outlivesKill: true},
	// Tombstones and index entries are too small for the disk to show them soon.
	{title: "1000 partitions", metric: "sibyl_table_partitions", unit: 1000},
	{title: "1000 tombstones", metric: "sibyl_table_tombstones", unit: 1000},
}

// sample holds the metrics of each node at one time. A node that is down has only the size of its folder.
type sample [nodeCount]map[string]float64

type history []sample

// watch prints and returns a sample for each interval until ctx ends.
func watch(ctx context.Context, nodes cluster, l *load, interval time.Duration) (samples history, err error) {
	fmt.Printf("%7s %10s", "time", "operations")
	for _, g := range gauges {
		fmt.Printf("   %*s", 5*nodeCount, g.title)
	}
	fmt.Println()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for began := time.Now(); ctx.Err() == nil; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
		var s sample
		for i, n := range nodes {
			if s[i], err = n.metrics(); err != nil && i == 0 {
				return nil, fmt.Errorf("node %s, which was not killed, does not answer: %w", n, err)
			}
			s[i][diskMetric] = folderSize(n.folder)
		}
		samples = append(samples, s)
		fmt.Printf("%7s %10d%s\n", time.Since(began).Round(time.Second), l.done.Load(), s)
		if deadline, _ := ctx.Deadline(); time.Until(deadline) < interval/2 {
			break
		}
	}
	return samples, nil
}

func (s sample) String() string {
	var line strings.Builder
	for _, g := range gauges {
		line.WriteString("   ")
		for _, metrics := range s {
			if value, ok := metrics[g.metric]; ok {
				fmt.Fprintf(&line, "%5.0f", value/g.unit)
			} else {
				fmt.Fprintf(&line, "%5s", "-")
			}
		}
	}
	return line.String()
}

// metrics sums each metric over its labels. It returns a map even if it fails.
func (n *node) metrics() (map[string]float64, error) {
	values := map[string]float64{}
	web := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := web.Get(fmt.Sprintf("http://%s:%d/metrics", n, httpPort))
	if err != nil {
		return values, err
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		line := lines.Text()
		if value, err := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64); err == nil && strings.Contains(line, " ") {
			values[line[:strings.IndexAny(line, "{ ")]] += value
		}
	}
	return values, lines.Err()
}

// folderSize leaves out the files that a compaction removes meanwhile.
func folderSize(folder string) (size float64) {
	_ = filepath.Walk(folder, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += float64(info.Size())
		}
		return nil
	})
	return size
}

// requireFlat compares the last third of the samples with the middle third. The first is for filling up.
func (h history) requireFlat(out io.Writer) error {
	var errs []error
	third := len(h) / 3
	for _, g := range gauges {
		for i := range nodeCount {
			if i > 0 && !g.outlivesKill {
				break
			}
			middle, last := h[len(h)-2*third:len(h)-third].mean(i, g), h[len(h)-third:].mean(i, g)
			fmt.Fprintf(out, "node %d, %s: %.1f in the middle third, %.1f in the last\n", i+1, g.title, middle, last)
			if !(middle > 0) {
				errs = append(errs, fmt.Errorf("node %d, %s: not measured", i+1, g.title))
			} else if last > middle*(1+allowedGrowth) {
				errs = append(errs, fmt.Errorf("node %d, %s: grew by %.0f%%", i+1, g.title, 100*(last/middle-1)))
			}
		}
	}
	return errors.Join(errs...)
}

func (h history) mean(node int, g gauge) float64 {
	var sum float64
	for _, s := range h {
		sum += s[node][g.metric] / g.unit
	}
	return sum / float64(len(h))
}
