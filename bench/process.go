package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	// clockTick is the unit of CPU time in /proc, which Linux fixes for all programs.
	clockTick = 10 * time.Millisecond
	// quietShare is the share of one core below which a server counts as idle. An idle JVM takes about 1%.
	quietShare = 0.03
	// quietTimeout bounds the wait for a server that has other clients, and so never goes quiet.
	quietTimeout = 10 * time.Minute
)

// usage is what a process has taken so far.
type usage struct {
	cpu      time.Duration // user and system, of all threads
	resident int64         // bytes
}

// readUsage works on Linux only.
func readUsage(pid int) (usage, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return usage{}, err
	}
	// The second field is the command's name, in brackets, and may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	const firstField, userField, systemField, residentField = 3, 14, 15, 24
	if len(fields) <= residentField-firstField {
		return usage{}, fmt.Errorf("cannot read the usage of process %d from %q", pid, stat)
	}
	number := func(field int) int64 {
		n, _ := strconv.ParseInt(fields[field-firstField], 10, 64)
		return n
	}
	return usage{
		cpu:      time.Duration(number(userField)+number(systemField)) * clockTick,
		resident: number(residentField) * int64(os.Getpagesize()),
	}, nil
}

func totalUsage(pids []int) (total usage, err error) {
	for _, pid := range pids {
		one, err := readUsage(pid)
		if err != nil {
			return total, err
		}
		total = usage{cpu: total.cpu + one.cpu, resident: total.resident + one.resident}
	}
	return total, nil
}

// peakResident returns the most bytes that any one of the processes has had resident, or 0 if they have ended.
func peakResident(pids []int) (peak int64) {
	for _, pid := range pids {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		var kilobytes int64
		_, _ = fmt.Sscan(line, &kilobytes)
		peak = max(peak, kilobytes<<10)
	}
	return peak
}

// awaitQuiet waits until the processes have been idle for a window of time, so that
// flushes and compactions are done. It returns the usage at both ends of that
// window, and zeros if there is no process to watch.
func awaitQuiet(ctx context.Context, pids []int, window time.Duration) (busy, idle usage, err error) {
	if pids == nil {
		return usage{}, usage{}, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, quietTimeout, fmt.Errorf("the server did not go quiet within %s", quietTimeout))
	defer cancel()
	const steps = 10
	for samples := []usage{}; ctx.Err() == nil; time.Sleep(window / steps) {
		if idle, err = totalUsage(pids); err != nil {
			return busy, idle, err
		}
		if samples = append(samples, idle); len(samples) > steps {
			busy, samples = samples[0], samples[1:]
			if float64(idle.cpu-busy.cpu) <= quietShare*float64(window)*float64(len(pids)) {
				return busy, idle, nil
			}
		}
	}
	return busy, idle, context.Cause(ctx)
}
