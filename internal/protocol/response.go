package protocol

import (
	"errors"
	"net/netip"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// The kinds of result.
const (
	voidResult = 1 + iota
	rowsResult
	keyspaceResult
	preparedResult
	schemaChangeResult
)

// eventStream is the stream of what no request asked for.
const eventStream = -1

// Reply says how a response is to be sent. Each of its methods appends one envelope.
type Reply struct {
	Version Version
	Stream  int16
	// Warnings are left out before version 4, which has no place for them.
	Warnings []string
	// TraceID is set if the request was traced.
	TraceID []byte
}

// Reply returns how to answer e.
func (e *Envelope) Reply() Reply { return Reply{Version: e.Version, Stream: e.Stream} }

// begin appends an envelope's header and warnings; finish sets its length.
func (r Reply) begin(dst []byte, op Opcode) []byte {
	start := len(dst)
	dst = append(dst, byte(r.Version)|responseBit, 0, byte(r.Stream>>8), byte(r.Stream), byte(op), 0, 0, 0, 0)
	if r.TraceID != nil {
		dst[start+1] = flagTracing
		dst = append(dst, r.TraceID...)
	}
	if len(r.Warnings) > 0 && r.Version >= V4 {
		dst[start+1] |= flagWarnings
		dst = appendStrings(dst, r.Warnings...)
	}
	return dst
}

func finish(dst []byte, start int) []byte {
	setBodyLength(dst[start:], len(dst)-start-headerSize)
	return dst
}

func (r Reply) beginResult(dst []byte, kind int) []byte {
	return appendInt(r.begin(dst, opResult), kind)
}

// AppendVoid appends the result of a statement that has nothing to say.
func (r Reply) AppendVoid(dst []byte) []byte { return finish(r.beginResult(dst, voidResult), len(dst)) }

// AppendKeyspace appends the result of USE.
func (r Reply) AppendKeyspace(dst []byte, keyspace string) []byte {
	return finish(appendString(r.beginResult(dst, keyspaceResult), keyspace), len(dst))
}

// SchemaChange tells of a changed keyspace, table or type, in the protocol's words.
type SchemaChange struct {
	Action, Target string
	Keyspace, Name string
}

func (c SchemaChange) append(dst []byte) []byte {
	dst = appendString(appendString(appendString(dst, c.Action), c.Target), c.Keyspace)
	if c.Target != "KEYSPACE" {
		dst = appendString(dst, c.Name)
	}
	return dst
}

// AppendSchemaChange appends the result of a statement that changed the schema.
func (r Reply) AppendSchemaChange(dst []byte, change SchemaChange) []byte {
	return finish(change.append(r.beginResult(dst, schemaChangeResult)), len(dst))
}

// AppendSchemaEvent appends the envelope that tells a registered client of a change.
func AppendSchemaEvent(dst []byte, version Version, change SchemaChange) []byte {
	start := len(dst)
	dst = Reply{Version: version, Stream: eventStream}.begin(dst, opEvent)
	return finish(change.append(appendString(dst, schemaChangeEvent)), start)
}

// AppendError appends err, as a ServerError unless it is or wraps a *cql.Error.
func (r Reply) AppendError(dst []byte, err error) []byte {
	failure, ok := errors.AsType[*cql.Error](err)
	if !ok {
		failure = &cql.Error{Code: cql.ServerError, Message: err.Error()}
	}
	code := failure.Code
	if older, ok := beforeV4[code]; ok && r.Version < V4 {
		code = older
	}
	start := len(dst)
	dst = appendInt(r.begin(dst, opError), int(code))
	// A message may quote a bad value, and drivers fail on a string that is not UTF-8.
	dst = appendString(dst, strings.ToValidUTF8(failure.Message, "\uFFFD"))
	switch code {
	case cql.Unavailable:
		dst = appendInt(appendInt(appendShort(dst, int(failure.Consistency)), failure.Required), failure.Alive)
	case cql.WriteTimeout, cql.ReadTimeout, cql.WriteFailure, cql.ReadFailure:
		dst = r.appendShortfall(dst, code, failure)
	case cql.FunctionError:
		dst = appendStrings(appendString(appendString(dst, failure.Keyspace), failure.Name), failure.Arguments...)
	case cql.AlreadyExists:
		dst = appendString(appendString(dst, failure.Keyspace), failure.Name)
	case cql.Unprepared:
		dst = appendShortBytes(dst, failure.StatementID)
	}
	return finish(dst, start)
}

// beforeV4 gives the classes of error that version 3 has in place of newer ones.
var beforeV4 = map[cql.Code]cql.Code{cql.FunctionError: cql.Invalid, cql.WriteFailure: cql.WriteTimeout, cql.ReadFailure: cql.ReadTimeout}

// appendShortfall appends the fields of a timeout or a failure.
func (r Reply) appendShortfall(dst []byte, code cql.Code, failure *cql.Error) []byte {
	const unknownReason = 0
	dst = appendInt(appendInt(appendShort(dst, int(failure.Consistency)), failure.Received), failure.Required)
	if code == cql.WriteFailure || code == cql.ReadFailure {
		dst = appendInt(dst, len(failure.Failed))
		for _, address := range failure.Failed {
			if r.Version >= V5 {
				dst = appendShort(appendAddress(dst, address), unknownReason)
			}
		}
	}
	switch {
	case code == cql.WriteTimeout && failure.WriteType == cql.ConditionalWrite && r.Version >= V5:
		const contentions = 0
		return appendShort(appendString(dst, string(failure.WriteType)), contentions)
	case code == cql.WriteTimeout || code == cql.WriteFailure:
		return appendString(dst, string(failure.WriteType))
	case failure.DataPresent:
		return append(dst, 1)
	}
	return append(dst, 0)
}

// NodeEvent is a change of one node, by its name in the protocol.
type NodeEvent string

// The changes of a node.
const (
	NodeAdded   NodeEvent = "NEW_NODE"
	NodeRemoved NodeEvent = "REMOVED_NODE"
	NodeUp      NodeEvent = "UP"
	NodeDown    NodeEvent = "DOWN"
)

// Kind returns the events that e is one of.
func (e NodeEvent) Kind() Events {
	if e == NodeUp || e == NodeDown {
		return StatusChanges
	}
	return TopologyChanges
}

// AppendNodeEvent appends the envelope that tells a registered client of a change to the node with this CQL address.
func AppendNodeEvent(dst []byte, version Version, event NodeEvent, address netip.AddrPort) []byte {
	start, kind := len(dst), "TOPOLOGY_CHANGE"
	if event.Kind() == StatusChanges {
		kind = "STATUS_CHANGE"
	}
	dst = appendString(appendString(Reply{Version: version, Stream: eventStream}.begin(dst, opEvent), kind), string(event))
	return finish(appendInt(appendAddress(dst, address.Addr()), int(address.Port())), start)
}

func appendAddress(dst []byte, address netip.Addr) []byte {
	return append(append(dst, byte(address.BitLen()/8)), address.AsSlice()...)
}
