package server

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/protocol"
	"github.com/sibyldb/sibyl/internal/query"
)

// beginTrace starts the trace of a request that has been decoded, with Cassandra's names for it and its parameters.
func (c *call) beginTrace() {
	r, name := &c.request, "Execute CQL3 query"
	switch c.envelope.Opcode {
	case protocol.OpPrepare:
		name = "Preparing CQL3 query"
	case protocol.OpExecute:
		name = "Execute CQL3 prepared query"
	case protocol.OpBatch:
		name = "Execute batch of CQL3 queries"
	}
	// An address that is not IP leaves the client's column null.
	client, _ := netip.ParseAddrPort(c.conn.socket.RemoteAddr().String())
	c.trace = c.conn.server.traces.Begin(name, client.Addr().Unmap())
	if c.envelope.Opcode == protocol.OpQuery || c.envelope.Opcode == protocol.OpPrepare {
		c.trace.Statement(string(r.Text))
		c.trace.Event("Parsing the statement")
	}
	if c.envelope.Opcode == protocol.OpPrepare {
		return
	}
	c.trace.Set("consistency_level", r.Consistency.String())
	c.trace.Set("serial_consistency_level", r.SerialConsistency.String())
	if r.PageSize > 0 {
		c.trace.Set("page_size", strconv.Itoa(r.PageSize))
	}
}

// finishTrace runs before the reply is sent. An error's message is left out, since it may quote the statement.
func (c *call) finishTrace(err error) {
	if refusal, ok := errors.AsType[*cql.Error](err); ok {
		c.trace.Event(fmt.Sprintf("Failed with error code 0x%04x", int32(refusal.Code)))
	} else if err != nil {
		c.trace.Event("Failed with a server error")
	} else if c.envelope.Opcode != protocol.OpPrepare && c.result.Kind == query.Rows {
		c.trace.Count("Returning ", c.result.RowCount, " rows")
	}
	c.trace.Finish()
	c.trace = nil
}
