package bulk

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sibyldb/sibyl/internal/bulk/form"
	"github.com/sibyldb/sibyl/internal/bulk/records"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/schema"
)

// Unfinished is for the end of a pipe whose unload failed. It is neither CSV nor JSON, so no reader takes the output for whole.
const Unfinished = "\"INCOMPLETE: the unload failed here\n"

// UnloadOptions say what to write, and how.
type UnloadOptions struct {
	Format
	// AllowMasked takes the masked values of columns that the role may not see, which are otherwise an error.
	AllowMasked bool
}

// Unload writes a table's rows. A partition's are in order, but the pages of different token ranges alternate.
func Unload(ctx context.Context, j *Job, options UnloadOptions, out io.Writer) error {
	t, err := j.readTable(ctx)
	if err != nil {
		return err
	}
	nodes, err := j.readTopology(ctx, t.keyspace)
	if err != nil {
		return err
	}
	u := &unloader{Format: options.Format, table: t, out: out}
	if err := u.chooseFields(); err != nil {
		return err
	}
	if !options.AllowMasked {
		if err := u.checkMasks(ctx, j); err != nil {
			return err
		}
	}
	selectors := make([]string, len(u.fields))
	for i, f := range u.fields {
		selectors[i] = t.spell(f.target, cql.QuoteName)
	}
	if u.Header && !u.JSON {
		if err := u.write(u.header()); err != nil {
			return err
		}
	}
	return j.scan(ctx, t, nodes.splits(j.Concurrency), strings.Join(selectors, ", "), func(split) visitor { return &pageWriter{unloader: u} })
}

type unloader struct {
	Format
	table  *table
	fields []outputField

	mu  sync.Mutex
	out io.Writer
}

type outputField struct {
	pair
	t *cql.Type
	// jsonKey is the name in quotes, with its colon.
	jsonKey []byte
}

func (u *unloader) chooseFields() error {
	t := u.table
	m, err := t.parseMapping(&u.Format)
	if err != nil {
		return err
	}
	pairs := m.fields(t)
	for _, p := range pairs {
		for _, at := range []target{{p.column, writeTimeAspect}, {p.column, ttlAspect}} {
			if u.keeps(at.aspect) && p.aspect == valueAspect && p.column >= t.keyEnd && !t.isCounter() && !m.has(at) {
				pairs = append(pairs, pair{t.fieldName(at), at})
			}
		}
	}
	for i, p := range pairs {
		switch {
		case p.column == wholeRow:
			return fmt.Errorf("-m: an unload cannot select %s; use -timestamp true and -ttl true", t.fieldName(p.target))
		case slices.ContainsFunc(pairs[:i], func(earlier pair) bool { return earlier.field == p.field }):
			return fmt.Errorf("two fields would be named %s; rename one with -m", form.Excerpt(p.field))
		}
		u.fields = append(u.fields, outputField{p, t.typeOf(p.target), append(form.AppendJSONString(nil, []byte(p.field)), ':')})
	}
	if len(m.pairs) > 0 {
		// Fields that are named by position go in that order.
		slices.SortStableFunc(u.fields, func(a, b outputField) int { return cmp.Compare(positionOf(a.field), positionOf(b.field)) })
	}
	return nil
}

// checkMasks refuses a file that would look whole, and load as other values than the table has.
func (u *unloader) checkMasks(ctx context.Context, j *Job) error {
	masked, err := j.maskedColumns(ctx, u.table)
	if err != nil {
		return fmt.Errorf("cannot tell whether columns are masked: %w", err)
	}
	for _, f := range u.fields {
		if name := u.table.columns[f.column].name; f.aspect == valueAspect && slices.Contains(masked, name) {
			return fmt.Errorf("the column %s is masked for %s; use a role with the UNMASK permission, or add -allowMasked to take the masked values", name, j.Role)
		}
	}
	return nil
}

func positionOf(field string) int {
	if position, err := strconv.Atoi(field); err == nil {
		return position
	}
	return math.MaxInt
}

func (u *unloader) header() []byte {
	var line []byte
	for i, f := range u.fields {
		if i > 0 {
			line = append(line, u.Delimiter...)
		}
		line = u.appendString(line, []byte(f.field))
	}
	return append(line, '\n')
}

func (u *unloader) appendString(dst, text []byte) []byte {
	if u.GuardFormulas && records.IsFormula(text) {
		text = append([]byte{'\''}, text...)
	}
	return records.AppendCell(dst, text, u.Delimiter)
}

func (u *unloader) write(text []byte) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	_, err := u.out.Write(text)
	return err
}

// pageWriter turns a page into text, apart from the other splits.
type pageWriter struct {
	*unloader
	page, cell []byte
	// lastKey is the partition key of the row before, in a table of counters.
	lastKey []byte
}

// dropRepeatedCounters leaves a static counter in its partition's first row alone, since a load adds what each row has.
func (w *pageWriter) dropRepeatedCounters(values [][]byte) {
	t := w.table
	parts := make([][]byte, t.partitionEnd)
	for i, f := range w.fields {
		if f.column < t.partitionEnd {
			parts[f.column] = values[i]
		}
	}
	key := schema.AppendKey(nil, parts)
	repeated := bytes.Equal(key, w.lastKey) && !slices.ContainsFunc(parts, isMissing)
	for i, f := range w.fields {
		if repeated && f.column >= t.keyEnd && f.column < t.staticEnd {
			values[i] = nil
		}
	}
	w.lastKey = key
}

func (w *pageWriter) row(values [][]byte) {
	if t := w.table; t.staticEnd > t.keyEnd && t.isCounter() {
		w.dropRepeatedCounters(values)
	}
	if w.JSON {
		w.jsonRow(values)
	} else {
		w.csvRow(values)
	}
	w.page = append(w.page, '\n')
}

// needsRaw reports whether a partition key's text would load as another partition.
func (w *pageWriter) needsRaw(f *outputField, value []byte) bool {
	return f.column < w.table.partitionEnd && !form.IsExact(f.t, value)
}

func (w *pageWriter) csvRow(values [][]byte) {
	for i, value := range values {
		if i > 0 {
			w.page = append(w.page, w.Delimiter...)
		}
		switch f := &w.fields[i]; {
		case value == nil:
		case form.IsString(f.t):
			w.page = w.appendString(w.page, value)
		case w.needsRaw(f, value):
			w.page = records.AppendCell(w.page, form.AppendRaw(nil, value), w.Delimiter)
		default:
			w.cell = form.AppendText(w.cell[:0], f.t, value)
			w.page = records.AppendCell(w.page, w.cell, w.Delimiter)
		}
	}
}

func (w *pageWriter) jsonRow(values [][]byte) {
	w.page = append(w.page, '{')
	for i, value := range values {
		if i > 0 {
			w.page = append(w.page, ',')
		}
		f := &w.fields[i]
		if w.page = append(w.page, f.jsonKey...); w.needsRaw(f, value) {
			w.page = form.AppendJSONString(w.page, form.AppendRaw(nil, value))
		} else {
			w.page = form.AppendJSON(w.page, f.t, value)
		}
	}
	w.page = append(w.page, '}')
}

func (w *pageWriter) endPage(bool) error {
	page := w.page
	w.page = w.page[:0]
	return w.write(page)
}
