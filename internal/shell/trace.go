package shell

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/client"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/pace"
)

const (
	// Cassandra writes a trace after it has answered.
	traceWait       = 10 * time.Second
	firstTracePause = 3 * time.Millisecond
)

// showTrace prints a session of system_traces. If it is new, it may take a while to be complete.
func (s *Shell) showTrace(ctx context.Context, id string, isNew bool) error {
	read := func(table string) (*page, error) {
		return s.fetchAll(ctx, "SELECT * FROM system_traces."+table+" WHERE session_id = "+id, cql.One)
	}
	isComplete := func(p *page) bool { return len(p.rows) > 0 && p.value(p.rows[0], "duration") != nil }
	sessions, err := read("sessions")
	for pause := firstTracePause; err == nil && isNew && !isComplete(sessions) && pause < traceWait; pause *= 2 {
		if pace.Sleep(ctx, pause) != nil {
			return errInterrupted
		}
		sessions, err = read("sessions")
	}
	if err != nil {
		return err
	}
	if len(sessions.rows) == 0 {
		return fmt.Errorf("Session %s wasn't found.", id)
	}
	events, err := read("events")
	if err != nil {
		return err
	}

	out := s.results()
	session := func(name string) []byte { return sessions.value(sessions.rows[0], name) }
	var rows [][]string
	add := func(activity string, at time.Time, source, elapsed []byte) {
		rows = append(rows, []string{
			escapeCell(activity), at.In(out.Zone).Format("2006-01-02 15:04:05.000000"),
			out.cell(cql.Inet, source), out.cell(cql.Int, elapsed), out.cell(cql.Inet, session("client")),
		})
	}
	started := time.UnixMilli(cql.DecodeInt(session("started_at")))
	add(string(session("request")), started, session("coordinator"), cql.EncodeInt32(0))
	for _, row := range events.rows {
		activity := strings.Replace(string(events.value(row, "activity")), client.Unprepared(""), "", 1)
		add(fmt.Sprintf("%s [%s]", activity, events.value(row, "thread")), eventTime(events.value(row, "event_id")),
			events.value(row, "source"), events.value(row, "source_elapsed"))
	}
	if duration := session("duration"); duration != nil {
		add("Request complete", started.Add(time.Duration(cql.DecodeInt(duration))*time.Microsecond), session("coordinator"), duration)
	} else {
		out.line("The trace is not complete yet; see it later with SHOW SESSION " + id)
	}
	out.line("\n" + out.paint(magenta, "Tracing session: ") + id + "\n")
	out.table([]string{"activity", "timestamp", "source", "source_elapsed", "client"}, rows, true)
	out.line("")
	return nil
}

func eventTime(id []byte) time.Time {
	event, err := uuid.FromBytes(id)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(event.Time().UnixTime())
}
