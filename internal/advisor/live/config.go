package live

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sibyldb/sibyl/internal/client"
)

const (
	scheme      = "cql://"
	defaultPort = "9042"
	// requestTimeout outlasts Cassandra's own for range reads, so that its error is the one that is seen.
	requestTimeout = 15 * time.Second
)

// Config says which cluster to read, and how much of its data.
type Config struct {
	// URL is cql://host[:port][/keyspace]. Without a keyspace, all are read.
	URL                string
	Username, Password string
	TLS                client.TLS
	// OneNode connects to the URL's address alone, and not to the peers that it names.
	OneNode bool
	// Redact replaces the constants in queries, which may be users' data, with bind markers.
	// Keys and addresses are left for Evidence.Redact.
	Redact bool
	// NoSample leaves the tables' data unread.
	NoSample bool
	Limits   Limits
	// Progress, if set, is told how far the reading of data has come. It is called
	// on Read's goroutine; done never falls, and equals total at the end.
	Progress func(done, total int)
}

// Limits bound the reading of data. A field that is 0 takes its value from DefaultLimits.
type Limits struct {
	// SampleRows is how many rows of each table have their values examined.
	SampleRows int
	// Rows, Bytes and Time are totals over all tables, the search for large partitions included.
	// Bytes can be passed by one page, whose size is known only once it has come.
	Rows, Bytes int64
	Time        time.Duration
	// PageRows is the most rows in one request. Pages start at a few rows, and grow only while they stay near 2 MiB.
	PageRows int
	// RequestsPerSecond spaces out the requests, which are sent one at a time.
	RequestsPerSecond int
}

// DefaultLimits returns limits that let a table of a few million rows be searched whole.
func DefaultLimits() Limits {
	return Limits{SampleRows: 1000, Rows: 10_000_000, Bytes: 512 << 20, Time: time.Minute, PageRows: 5000, RequestsPerSecond: 200}
}

func (l Limits) withDefaults() (Limits, error) {
	if l.SampleRows < 0 || l.Rows < 0 || l.Bytes < 0 || l.Time < 0 || l.PageRows < 0 || l.RequestsPerSecond < 0 {
		return l, errors.New("a limit on sampling cannot be negative")
	}
	d := DefaultLimits()
	return Limits{
		SampleRows: cmp.Or(l.SampleRows, d.SampleRows), Rows: cmp.Or(l.Rows, d.Rows), Bytes: cmp.Or(l.Bytes, d.Bytes),
		Time: cmp.Or(l.Time, d.Time), PageRows: cmp.Or(l.PageRows, d.PageRows),
		RequestsPerSecond: cmp.Or(l.RequestsPerSecond, d.RequestsPerSecond),
	}, nil
}

// IsURL reports whether an input names a cluster rather than a file.
func IsURL(input string) bool {
	return len(input) >= len(scheme) && strings.EqualFold(input[:len(scheme)], scheme)
}

// parseURL never repeats the URL in an error, since someone may have put a password in it.
func parseURL(text string) (address, keyspace string, err error) {
	if strings.Contains(text, "@") {
		return "", "", errors.New("a cql:// address takes no login; give the user name and password separately")
	}
	u, err := url.Parse(text)
	if err != nil || !IsURL(text) || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" ||
		strings.Contains(strings.Trim(u.Path, "/"), "/") {
		return "", "", errors.New("a cluster's address must be cql://host[:port][/keyspace], with an IPv6 host in brackets")
	}
	port := cmp.Or(u.Port(), defaultPort)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", "", errors.New("the port in a cql:// address must be from 1 to 65535")
	}
	return net.JoinHostPort(u.Hostname(), port), strings.Trim(u.Path, "/"), nil
}
