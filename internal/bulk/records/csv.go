package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Dialect is a way to write CSV.
type Dialect struct {
	Delimiter string
	// Backslashes lets \" and \\ stand for " and \ inside quotes, as dsbulk and cqlsh write them.
	Backslashes bool
	// TrimLeft and TrimRight drop the spaces around a cell, outside any quotes.
	TrimLeft, TrimRight bool
}

// CommonDelimiters are those that spreadsheets use.
const CommonDelimiters = ",;\t|"

const blanks = " \t"

var errStrayQuote = errors.New(`text follows a cell's closing quote; check -delim, and if the file writes a quote as \", add -escape '\'`)

type csvReader struct {
	Dialect
	lines   *Lines
	started bool

	record Record
	// rest is what is left of the current line.
	rest string
	// longSource gathers the source of a record that has several lines.
	longSource, cell []byte
}

// NewCSV reads records that may span lines. A first line such as sep=; names the delimiter, as it does to Excel.
func NewCSV(lines *Lines, dialect Dialect) Reader { return &csvReader{Dialect: dialect, lines: lines} }

func (r *csvReader) Read() (Record, error) {
	for {
		line, err := r.lines.Next()
		if err != nil {
			return Record{}, err
		}
		if !r.started {
			r.started = true
			if err := checkText(line); err != nil {
				return Record{}, err
			}
			if delimiter, ok := strings.CutPrefix(trimLineEnd(line), "sep="); ok && len(delimiter) == 1 && delimiter != `"` {
				r.Delimiter = delimiter
				continue
			}
		}
		if err := r.cut(line); err != nil {
			return Record{}, fmt.Errorf("line %d: %w", r.record.Line, err)
		}
		if slices.ContainsFunc(r.record.Cells, func(c Cell) bool { return c.Quoted || strings.Trim(c.Text, blanks) != "" }) {
			return r.record, nil
		}
	}
}

func trimLineEnd(text string) string { return strings.TrimRight(text, "\r\n") }

func (r *csvReader) cut(line string) error {
	r.record = Record{Line: r.lines.number, Source: line, Cells: r.record.Cells[:0]}
	r.rest, r.longSource = line, r.longSource[:0]
	for more := true; more; {
		if r.TrimLeft {
			r.rest = strings.TrimLeft(r.rest, strings.ReplaceAll(blanks, r.Delimiter, ""))
		}
		var cell Cell
		if r.rest, cell.Quoted = strings.CutPrefix(r.rest, `"`); cell.Quoted {
			var err error
			if cell.Text, err = r.cutQuoted(); err != nil {
				return err
			}
		}
		var bare string
		if bare, r.rest, more = strings.Cut(r.rest, r.Delimiter); !more {
			bare = trimLineEnd(bare)
		}
		if r.TrimRight || cell.Quoted {
			bare = strings.TrimRight(bare, blanks)
		}
		if !cell.Quoted {
			cell.Text = bare
		} else if bare != "" {
			r.record.Fault = errStrayQuote
		}
		r.record.Cells = append(r.record.Cells, cell)
	}
	if len(r.longSource) > 0 {
		r.record.Source = string(r.longSource)
	}
	return nil
}

// cutQuoted reads up to and past the closing quote.
func (r *csvReader) cutQuoted() (string, error) {
	special := `"`
	if r.Backslashes {
		special = `"\`
	}
	r.cell = r.cell[:0]
	for {
		i := strings.IndexAny(r.rest, special)
		if i < 0 {
			r.cell = append(r.cell, r.rest...)
			if err := r.nextLine(); err != nil {
				return "", err
			}
			continue
		}
		text, mark, after := r.rest[:i], r.rest[i], r.rest[i+1:]
		switch escapes := after != "" && (after[0] == '"' || after[0] == mark); {
		case escapes:
			r.cell, r.rest = append(append(r.cell, text...), after[0]), after[1:]
		case mark == '\\':
			r.cell, r.rest = append(append(r.cell, text...), mark), after
		case len(r.cell) == 0:
			r.rest = after
			return text, nil
		default:
			r.cell, r.rest = append(r.cell, text...), after
			return string(r.cell), nil
		}
	}
}

func (r *csvReader) nextLine() (err error) {
	if len(r.longSource) == 0 {
		r.longSource = append(r.longSource, r.record.Source...)
	}
	r.rest, err = r.lines.Next()
	switch r.longSource = append(r.longSource, r.rest...); {
	case errors.Is(err, io.EOF):
		return errors.New("a quote is never closed; the file may be cut short")
	case len(r.longSource) > MaxSize:
		return fmt.Errorf("%w; a quote may never be closed", errTooLong)
	}
	return err
}

// AppendCell appends a cell that is not null, in quotes wherever a reader could take it for anything else.
func AppendCell(dst, text []byte, delimiter string) []byte {
	if !needsQuotes(text, delimiter) {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	for {
		i := bytes.IndexByte(text, '"')
		if i < 0 {
			return append(append(dst, text...), '"')
		}
		dst, text = append(append(dst, text[:i+1]...), '"'), text[i+1:]
	}
}

func needsQuotes(text []byte, delimiter string) bool {
	return len(text) == 0 || text[0] == ' ' || text[len(text)-1] == ' ' ||
		bytes.ContainsAny(text, "\"\r\n"+CommonDelimiters) || bytes.Contains(text, []byte(delimiter)) ||
		bytes.HasPrefix(text, []byte("\ufeff")) || bytes.HasPrefix(text, []byte("sep="))
}

// IsFormula reports whether text needs an apostrophe before it, lest a spreadsheet run it. So does such
// text after apostrophes of its own, which is what lets StripFormulaGuard take exactly one away.
func IsFormula[T string | []byte](text T) bool {
	for len(text) > 0 {
		c, size := utf8.DecodeRuneInString(string(text[:min(len(text), utf8.UTFMax)]))
		if strings.ContainsRune("=+-@\t\r＝＋－＠", c) {
			return true
		}
		if c != '\'' && !unicode.IsSpace(c) && !unicode.IsControl(c) {
			return false
		}
		text = text[size:]
	}
	return false
}

// StripFormulaGuard removes the apostrophe that was put before a formula.
func StripFormulaGuard(text string) string {
	if rest, ok := strings.CutPrefix(text, "'"); ok && IsFormula(rest) {
		return rest
	}
	return text
}
