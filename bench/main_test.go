package main

import (
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/sibyldb/sibyl/sibyltest"
)

func TestComparesTwoServers(t *testing.T) {
	var out strings.Builder
	args := []string{
		"-a", sibyltest.Start(t).Addr(), "-a-name", "first", "-b", sibyltest.Start(t).Addr(),
		"-rows", "200", "-concurrency", "8",
	}
	if err := run(t.Context(), args, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	for _, w := range workloads {
		twoRatesAndRatio := regexp.MustCompile(`(?m)^` + w.name + ` +operations/s( +[0-9.]+){3}$`)
		if !twoRatesAndRatio.MatchString(out.String()) {
			t.Errorf("no figures for %s in:\n%s", w.name, &out)
		}
	}
}

func TestReadUsage(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("usage comes from /proc")
	}
	got, err := readUsage(os.Getpid())
	if err != nil || got.resident < 1<<20 || got.resident > 1<<32 {
		t.Errorf("usage of this process = %+v, %v", got, err)
	}
}
