package system

import (
	"math"
	"net/netip"
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/trace"
)

// ReadTraces is Read for a table of system_traces, given the sessions that were asked for.
func ReadTraces(node *Node, table *schema.Table, sessions []*trace.Session) []*mutation.Partition {
	b := newBuilder(table, nil, node.Started)
	for _, s := range sessions {
		if table.Name == "sessions" {
			addSession(b, s)
			continue
		}
		for _, event := range s.Events {
			b.addRow(string(s.ID[:]), string(event.ID[:]))
			b.setText("activity", event.Activity)
			b.setText("thread", event.Role)
			b.setInt("source_elapsed", microseconds(event.Elapsed))
			setEndpoint(b, "source", event.Source)
		}
	}
	return b.finish()
}

func addSession(b *builder, s *trace.Session) {
	b.addRow(string(s.ID[:]))
	b.setText("command", "QUERY")
	b.setText("request", s.Request)
	b.setInt("duration", microseconds(s.Duration))
	b.set("started_at", cql.EncodeInt64(s.Started.UnixMilli()))
	setEndpoint(b, "coordinator", s.Coordinator)
	if s.Client.IsValid() {
		b.set("client", s.Client.AsSlice())
	}
	for name, value := range s.Parameters {
		b.addElement("parameters", []byte(name))
		b.row.Cells[len(b.row.Cells)-1].Value = []byte(value)
	}
}

func setEndpoint(b *builder, column string, address netip.AddrPort) {
	if address.IsValid() {
		b.set(column, address.Addr().AsSlice())
		b.setInt(column+"_port", int(address.Port()))
	}
}

// microseconds stops at the most that an int column holds, some 35 minutes.
func microseconds(d time.Duration) int { return int(min(d.Microseconds(), math.MaxInt32)) }
