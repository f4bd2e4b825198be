package client

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/internal/client"
	"github.com/sibyldb/sibyl/internal/cql"
)

// Result is a server's answer: rows, a refusal, or neither.
type Result struct {
	// Markers describes the bound values, if there were any.
	Markers []cql.Column
	Columns []cql.Column
	// Rows holds values in the protocol's form. Nil is null.
	Rows [][][]byte
	// LargestPage is the most rows that came at once.
	LargestPage int
	// Class names the error code of a refusal, and is empty otherwise.
	Class, Message string
}

// Refused reports whether the server answered with an error.
func (r *Result) Refused() bool { return r.Class != "" }

// Faulted reports whether the error was the server's own, not a verdict on the statement.
func (r *Result) Faulted() bool {
	return r.Class == "ServerError" || r.Class == "ReadFailure" || r.Class == "WriteFailure"
}

// Equal reports whether two results have the same error class, column names and types, and bytes.
func (r *Result) Equal(other *Result) bool {
	return r.Class == other.Class && slices.Equal(headings(r.Columns), headings(other.Columns)) &&
		slices.EqualFunc(r.Rows, other.Rows, func(a, b [][]byte) bool { return slices.EqualFunc(a, b, sameValue) })
}

func sameValue(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// String returns the refusal, "ok", or a table of CQL literals, with a final newline.
// A line that starts with "?" describes the markers.
func (r *Result) String() string {
	if r.Refused() {
		return r.Class + ": " + r.Message + "\n"
	}
	var text strings.Builder
	if len(r.Markers) > 0 {
		fmt.Fprintln(&text, "?", strings.Join(headings(r.Markers), "  "))
	}
	if len(r.Columns) == 0 {
		return text.String() + "ok\n"
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(headings(r.Columns), "\t"))
	for _, row := range r.Rows {
		cells := make([]string, len(row))
		for i, value := range row {
			cells[i] = formatValue(r.Columns[i].Type, value)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	table.Flush()
	return text.String()
}

func headings(columns []cql.Column) []string {
	texts := make([]string, len(columns))
	for i, column := range columns {
		texts[i] = column.Name + ":" + column.Type.String()
	}
	return texts
}

func formatValue(t *cql.Type, value []byte) string {
	isText := t == cql.Text || t == cql.ASCII
	switch {
	case value == nil:
		return "null"
	case len(value) == 0 && !isText && t != cql.Blob:
		return "empty"
	case isText && bytes.ContainsRune(value, '\n'):
		return "$$" + string(value) + "$$" // spares DESCRIBE's statements their doubled quotes
	}
	return t.Format(value)
}

// appendPage adds the rows of one page and closes it.
func (r *Result) appendPage(page *gocql.Iter) (err error) {
	r.LargestPage = max(r.LargestPage, page.NumRows())
	if r.Columns, err = client.Columns(page.Columns()); err != nil {
		return err
	}
	for row := range client.Rows(page) {
		r.Rows = append(r.Rows, slices.Clone(row))
	}
	return page.Close()
}
