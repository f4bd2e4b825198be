package query

import (
	"bytes"
	"slices"

	"github.com/sibyldb/sibyl/internal/query/expr"
	"github.com/sibyldb/sibyl/internal/schema"
)

// merger sorts the result of an ORDER BY over several partitions. Without columns it does nothing.
type merger struct {
	columns  []*schema.Column
	reversed bool
	limit    int

	nextKey []byte
	rows    []mergedRow
}

// mergedRow is a row's sort key, and where its values lie in the result.
type mergedRow struct {
	key        []byte
	start, end int
}

// place takes the sort key of the next result row from a row of the table.
func (m *merger) place(row *expr.Row) {
	m.nextKey = nil
	for _, column := range m.columns {
		if value := row.Value(column); value != nil {
			m.nextKey = column.AppendOrdered(m.nextKey, value)
		}
	}
}

func (m *merger) add(start, end int) {
	if len(m.columns) > 0 {
		m.rows = append(m.rows, mergedRow{key: m.nextKey, start: start, end: end})
	}
}

func (m *merger) sort(result *Result) {
	if len(m.columns) == 0 {
		return
	}
	slices.SortStableFunc(m.rows, func(a, b mergedRow) int {
		if m.reversed {
			a, b = b, a
		}
		return bytes.Compare(a.key, b.key)
	})
	unsorted := result.Data
	result.RowCount, result.Data = min(len(m.rows), m.limit), nil
	for _, row := range m.rows[:result.RowCount] {
		result.Data = append(result.Data, unsorted[row.start:row.end]...)
	}
}
