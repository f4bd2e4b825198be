package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sibyldb/sibyl/internal/bulk/form"
	"github.com/sibyldb/sibyl/internal/bulk/records"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/script"
)

// Stdin stands for standard input in a list of files.
const Stdin = "-"

// ErrTooManyRejected ends a load that has passed MaxRejected.
var ErrTooManyRejected = errors.New("too many rows were rejected; -maxErrors sets the limit")

// LoadOptions say what to read, and how.
type LoadOptions struct {
	Format
	form.Conventions
	Files []string
	Stdin io.Reader
	// Encoding is that of the files that have no byte order mark.
	Encoding string
	// Of each file, SkipLines go before the header and SkipRecords after it. Then MaxRecords are read, unless that is negative.
	SkipLines, SkipRecords, MaxRecords int
	// NullStrings are the cells that mean null, besides the empty one.
	NullStrings []string
	// NullToUnset leaves a column as it is, where null would delete it.
	NullToUnset bool
	// AllowExtraFields ignores the fields that match no column. AllowMissingFields takes rows that end early.
	AllowExtraFields, AllowMissingFields bool
	// TTL is for the cells that have none in the file. If it is negative, the table's default applies.
	TTL int32
	// BatchRows bounds the rows of one request.
	BatchRows int
	// DryRun reads the files and writes nothing.
	DryRun bool
	// Rejects takes the rows that are not loaded. More than MaxRejected end the load, unless that is negative.
	Rejects     *Rejects
	MaxRejected int
}

type loader struct {
	LoadOptions
	job        *Job
	table      *table
	mapping    *mapping
	statements *statements
	parser     *form.Parser
	encoding   encoding.Encoding
	ttl        int64
	stop       context.CancelCauseFunc
}

// Load writes the rows of files to a table. When it returns, each record that it has read is written or rejected,
// and an error says how far it came.
func Load(ctx context.Context, j *Job, options LoadOptions) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	l := &loader{LoadOptions: options, job: j, stop: stop, ttl: absent}
	if err := l.prepare(ctx); err != nil {
		return err
	}
	nodes, err := j.readTopology(ctx, l.table.keyspace)
	if err != nil {
		return err
	}
	lanes := l.startLanes(ctx, nodes)
	for i, path := range l.Files {
		if err = l.loadFile(ctx, path, lanes); err != nil {
			err = l.placeInFolder(err, i)
			break
		}
	}
	lanes.finish()
	return cmp.Or(err, context.Cause(ctx))
}

// placeInFolder says which files are done. To load the folder again would double their counters, and
// with -skipRecords would leave out the first rows of each file.
func (l *loader) placeInFolder(err error, file int) error {
	if len(l.Files) == 1 {
		return err
	}
	return fmt.Errorf("%w\nThat is file %d of %d, in order of name. Those before it were read, and those after it were not. "+
		"Load it and them one at a time, since -skipRecords applies to each file of a folder", err, file+1, len(l.Files))
}

func (l *loader) prepare(ctx context.Context) (err error) {
	if l.parser, err = form.NewParser(l.Conventions); err != nil {
		return err
	}
	if l.encoding, err = htmlindex.Get(l.Encoding); err != nil {
		return fmt.Errorf("-encoding takes a name such as windows-1252, not %q", l.Encoding)
	}
	if l.table, err = l.job.readTable(ctx); err != nil {
		return err
	}
	if l.TTL >= 0 {
		if l.ttl = int64(l.TTL); l.table.isCounter() {
			return errors.New("counters cannot have a TTL")
		}
	}
	l.statements = newStatements(l.table)
	l.mapping, err = l.table.parseMapping(&l.Format)
	return err
}

func (l *loader) loadFile(ctx context.Context, path string, lanes *lanes) error {
	file, in := &inputFile{name: "stdin"}, l.Stdin
	if path != Stdin {
		opened, err := os.Open(path)
		if err != nil {
			return err
		}
		defer opened.Close()
		file.name, in = path, opened
	}
	// Decoding UTF-8 would replace the bytes of another encoding, and so hide the mistake.
	text := script.Decode(in)
	if l.encoding != unicode.UTF8 {
		text = transform.NewReader(in, unicode.BOMOverride(l.encoding.NewDecoder()))
	}
	if err := l.loadRecords(ctx, file, records.NewLines(text), lanes); !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", file.name, err)
	}
	return nil
}

// loadRecords returns io.EOF if all went well.
func (l *loader) loadRecords(ctx context.Context, file *inputFile, lines *records.Lines, lanes *lanes) error {
	for range l.SkipLines {
		if _, err := lines.Next(); err != nil {
			return err
		}
	}
	reader, fields, err := l.startFile(file, lines)
	if err != nil {
		return err
	}
	for count := 0; l.MaxRecords < 0 || count-l.SkipRecords < l.MaxRecords; count++ {
		record, err := reader.Read()
		switch {
		case ctx.Err() != nil && !errors.Is(err, io.EOF):
			return fmt.Errorf("%w; -skipRecords %d goes on from where this file stopped", context.Cause(ctx), max(count, l.SkipRecords))
		case err != nil:
			return err
		case count < l.SkipRecords:
			continue
		}
		r := &row{origin: origin{file, record.Line, record.Source}}
		cells, targets, err := fields.match(record)
		if err == nil {
			err = l.parseRow(r, cells, targets)
		}
		switch {
		case err != nil:
			l.reject(r.origin, err)
		case l.DryRun:
			l.job.Done.Add(1)
		default:
			lanes.add(r)
		}
	}
	return io.EOF
}

func (l *loader) reject(from origin, cause error) {
	if err := l.Rejects.add(from, cause); err != nil {
		l.stop(fmt.Errorf("cannot keep the rejected rows: %w", err))
	}
	if code, _ := codeOf(cause); code == cql.Unauthorized {
		l.stop(cause)
	}
	if rejected := l.job.Rejected.Add(1); l.MaxRejected >= 0 && rejected > int64(l.MaxRejected) {
		l.stop(ErrTooManyRejected)
	}
}
