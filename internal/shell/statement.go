package shell

import (
	"context"
	"errors"
	"fmt"
	"slices"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/internal/client"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
)

var errInterrupted = errors.New("Interrupted; a statement that was sent may still take effect")

// request asks for one page of a statement's result.
type request struct {
	text   string
	level  cql.Consistency
	size   int
	state  []byte
	traced bool
}

// page is a server's answer. Its state is empty if it is the last.
type page struct {
	columns  []cql.Column
	rows     [][][]byte
	state    []byte
	warnings []string
	traceID  []byte
}

// Trace implements gocql.Tracer.
func (p *page) Trace(id []byte) { p.traceID = slices.Clone(id) }

// value returns a row's value in a named column, or nil.
func (p *page) value(row [][]byte, name string) []byte {
	if i := slices.IndexFunc(p.columns, func(c cql.Column) bool { return c.Name == name }); i >= 0 {
		return row[i]
	}
	return nil
}

// fetch connects again if it must, but never repeats a statement that may have run.
func (s *Shell) fetch(ctx context.Context, r request) (p *page, err error) {
	if !s.broken {
		p, err = s.send(ctx, client.Unprepared(r.text), r)
	}
	if s.broken || errors.Is(err, gocql.ErrNoConnections) {
		if err := s.reconnect(s.config.Client); err != nil {
			return nil, err
		}
		p, err = s.send(ctx, client.Unprepared(r.text), r)
	}
	refusal, refused := errors.AsType[gocql.RequestError](err)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, errInterrupted
	case refused && refusal.Code() == gocql.ErrCodeSyntax:
		// The error should count columns in the text as it was typed.
		return s.send(ctx, r.text, r)
	case err != nil && !refused:
		s.broken = true
	}
	return p, err
}

func (s *Shell) send(ctx context.Context, text string, r request) (p *page, err error) {
	p = new(page)
	query := s.session.Query(text).Consistency(gocql.Consistency(r.level)).SerialConsistency(gocql.Consistency(s.serial)).
		PageSize(r.size).PageState(r.state)
	if r.traced {
		query.Trace(p)
	}
	answer := query.IterContext(ctx)
	p.state, p.warnings = answer.PageState(), answer.Warnings()
	p.columns, err = client.Columns(answer.Columns())
	for row := range client.Rows(answer) {
		p.rows = append(p.rows, slices.Clone(row))
	}
	return p, errors.Join(err, answer.Close())
}

// fetchAll joins the pages of a result that the shell itself reads.
func (s *Shell) fetchAll(ctx context.Context, text string, level cql.Consistency) (*page, error) {
	all := new(page)
	for {
		p, err := s.fetch(ctx, request{text: text, level: level, size: 1000, state: all.state})
		if err != nil {
			return nil, err
		}
		all.columns, all.rows, all.state, all.warnings = p.columns, append(all.rows, p.rows...), p.state, append(all.warnings, p.warnings...)
		if len(p.state) == 0 {
			return all, nil
		}
	}
}

// perform sends a statement, and prints its rows a page at a time, then its warnings and traces.
func (s *Shell) perform(ctx context.Context, text string, words []syntax.Word) error {
	isQuery := words[0].Is("SELECT") || words[0].Is("LIST")
	readsTraces := s.keyspace == "system_traces" || slices.ContainsFunc(words, func(w syntax.Word) bool { return w.Is("system_traces") })
	r := request{text: text + ";", level: s.consistency, traced: s.tracing && (!isQuery || !readsTraces)}
	if s.paging {
		r.size = s.pageSize
	}
	out := s.results()
	var warnings []string
	var traces [][]byte
	count := 0
	for isFirst := true; ; isFirst = false {
		p, err := s.fetch(ctx, r)
		if err != nil {
			return err
		}
		for _, warning := range p.warnings {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
		if p.traceID != nil {
			traces = append(traces, p.traceID)
		}
		if isFirst && (isQuery || len(p.rows) > 0) {
			out.line("")
		}
		if len(p.rows) > 0 || isFirst && len(p.columns) > 0 && isQuery {
			out.page(p, count, isFirst)
		}
		count += len(p.rows)
		if r.state = p.state; len(p.state) == 0 || len(p.rows) > 0 && !s.wantsMore() {
			break
		}
	}
	if isQuery {
		if !out.interactive {
			out.line("")
		}
		out.line(fmt.Sprintf("(%d rows)", count))
	}
	out.warnings(warnings)
	for _, id := range traces {
		if err := s.showTrace(ctx, cql.UUID.Format(id), true); err != nil {
			return fmt.Errorf("Unable to fetch query trace: %s", describeError(err))
		}
	}
	return nil
}

func (s *Shell) wantsMore() bool {
	s.flush()
	return s.more == nil || s.capture != nil || s.more()
}

// errorClasses are the names that cqlsh gives to error codes. Without a summary, the message follows the name.
var errorClasses = map[int]struct{ name, summary string }{
	gocql.ErrCodeServer:          {"ServerError", ""},
	gocql.ErrCodeProtocol:        {"ProtocolException", ""},
	gocql.ErrCodeSyntax:          {"SyntaxException", ""},
	gocql.ErrCodeConfig:          {"ConfigurationException", ""},
	gocql.ErrCodeTruncate:        {"TruncateError", ""},
	gocql.ErrCodeOverloaded:      {"Overloaded", "Coordinator node overloaded"},
	gocql.ErrCodeInvalid:         {"InvalidRequest", "Invalid query"},
	gocql.ErrCodeUnauthorized:    {"Unauthorized", "Unauthorized"},
	gocql.ErrCodeUnavailable:     {"Unavailable", "Unavailable exception"},
	gocql.ErrCodeReadTimeout:     {"ReadTimeout", "Coordinator node timed out waiting for replica nodes' responses"},
	gocql.ErrCodeWriteTimeout:    {"WriteTimeout", "Coordinator node timed out waiting for replica nodes' responses"},
	gocql.ErrCodeReadFailure:     {"ReadFailure", "Replica(s) failed to execute read"},
	gocql.ErrCodeWriteFailure:    {"WriteFailure", "Replica(s) failed to execute write"},
	gocql.ErrCodeFunctionFailure: {"FunctionFailure", "User Defined Function failure"},
}

func describeError(err error) string {
	if exists, ok := errors.AsType[*gocql.RequestErrAlreadyExists](err); ok {
		if exists.Table == "" {
			return fmt.Sprintf("AlreadyExists: Keyspace '%s' already exists", exists.Keyspace)
		}
		return fmt.Sprintf("AlreadyExists: Table '%s.%s' already exists", exists.Keyspace, exists.Table)
	}
	if errors.Is(err, gocql.ErrTimeoutNoResponse) {
		return "OperationTimedOut: the server did not answer in time, though the statement may still take effect; see --request-timeout"
	}
	refusal, refused := errors.AsType[gocql.RequestError](err)
	if !refused {
		return err.Error()
	}
	switch class, known := errorClasses[refusal.Code()]; {
	case !known:
		return fmt.Sprintf(`Error from server: code=%04x message="%s"`, refusal.Code(), refusal.Message())
	case class.summary == "":
		return class.name + ": " + refusal.Message()
	default:
		return fmt.Sprintf(`%s: Error from server: code=%04x [%s] message="%s"`, class.name, refusal.Code(), class.summary, refusal.Message())
	}
}
