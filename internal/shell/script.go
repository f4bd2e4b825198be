package shell

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/script"
)

const (
	// maxStatementBytes is well over the largest request that servers take by default.
	maxStatementBytes = 64 << 20
	stdinName         = "<stdin>"
)

var errTooLong = fmt.Errorf("a statement is longer than %d MiB; is a quote or a semicolon missing?", maxStatementBytes>>20)

// position is the last line that was read of a script.
type position struct {
	name string
	line int
}

// splitter finds the statements in lines as they come. It scans each token once.
type splitter struct {
	text strings.Builder
	// scanned is the end of the last whole token, and start that of the open statement.
	start, scanned              int
	isOpen, inBatch, endsAtLine bool
}

// add takes text that ends with a line break, and returns the statements that it completes, without their semicolons.
func (s *splitter) add(lines string) (statements []string) {
	s.text.WriteString(lines)
	text := s.text.String()
	endLine := func(next int) {
		if s.isOpen && s.endsAtLine && strings.Contains(text[s.scanned:next], "\n") {
			statements, s.isOpen = append(statements, text[s.start:s.scanned]), false
		}
	}
	for word := range syntax.Words(text, s.scanned) {
		endLine(word.Start)
		switch {
		case word.Kind == syntax.UnclosedWord:
			return statements
		case word.Is(";"):
			if s.isOpen && !s.inBatch {
				statements, s.isOpen = append(statements, text[s.start:s.scanned]), false
			}
		case !s.isOpen:
			s.start, s.isOpen, s.inBatch, s.endsAtLine = word.Start, true, word.Is("BEGIN"), endsAtLine(word)
		case word.Is("APPLY"):
			s.inBatch = false
		}
		s.scanned = word.End
	}
	if endLine(len(text)); !s.isOpen {
		*s = splitter{}
	} else if s.start > 0 {
		s.text.Reset()
		s.text.WriteString(text[s.start:])
		s.start, s.scanned = 0, s.scanned-s.start
	}
	return statements
}

func (s *splitter) isPending() bool { return s.text.Len() > 0 }

// Execute runs statements of which the last needs no semicolon. Like RunFile and RunInput,
// it goes on after one that fails, and then returns ErrFailed.
func (s *Shell) Execute(ctx context.Context, text string) error {
	return s.outcome(s.runScript(ctx, stdinName, strings.NewReader(text), ";\n"))
}

// RunFile runs a file's statements.
func (s *Shell) RunFile(ctx context.Context, path string) error {
	return s.outcome(s.runFile(ctx, path))
}

// RunInput runs the statements of standard input, each as soon as it has come.
func (s *Shell) RunInput(ctx context.Context) error {
	return s.outcome(s.runScript(ctx, stdinName, s.config.In, ""))
}

func (s *Shell) outcome(err error) error {
	if err == nil && s.failed {
		return ErrFailed
	}
	return err
}

func (s *Shell) runFile(ctx context.Context, path string) error {
	if slices.ContainsFunc(s.scripts, func(p position) bool { return p.name == path }) {
		return fmt.Errorf("SOURCE '%s' would never end, since that file is already being run", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("Could not open '%s': %w", path, errors.Unwrap(err))
	}
	defer file.Close()
	return s.runScript(ctx, path, file, "")
}

// runScript reports the statements that fail, and returns an error only if it cannot read on.
// The ending completes a last statement that is open.
func (s *Shell) runScript(ctx context.Context, name string, source io.Reader, ending string) error {
	more, depth := s.more, len(s.scripts)
	s.more, s.scripts = nil, append(s.scripts, position{name: name})
	defer func() { s.more, s.scripts = more, s.scripts[:depth] }()

	var split splitter
	lines := bufio.NewScanner(script.Decode(source))
	lines.Buffer(nil, maxStatementBytes)
	lines.Split(scanAnyLines)
	for !s.exiting && ctx.Err() == nil && lines.Scan() {
		s.scripts[depth].line++
		line, err := script.New(name, lines.Bytes())
		if err != nil {
			return fmt.Errorf("line %d of %s is %w", s.scripts[depth].line, name, err)
		}
		if s.runAll(ctx, split.add(line.Text+"\n")); split.text.Len() > maxStatementBytes {
			return fmt.Errorf("%s: %w", name, errTooLong)
		}
	}
	switch err := lines.Err(); {
	case ctx.Err() != nil:
		return errInterrupted
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("%s: %w", name, errTooLong)
	case err != nil:
		return err
	}
	if ending != "" {
		s.runAll(ctx, split.add(ending))
	}
	// What is left may be half of a DELETE, so it is not run.
	if split.isPending() && !s.exiting {
		s.report(errors.New("Incomplete statement at end of file"))
	}
	return nil
}

// scanAnyLines is bufio.ScanLines for lines that may also end with a lone CR.
func scanAnyLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && data[i] == '\r' && i+1 < len(data) && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

func (s *Shell) runAll(ctx context.Context, statements []string) {
	for _, statement := range statements {
		if s.exiting || ctx.Err() != nil {
			return
		}
		if err := s.run(ctx, statement); err != nil {
			s.report(err)
		}
		s.flush()
	}
}
