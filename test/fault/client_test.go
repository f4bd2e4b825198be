package fault

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/protocol"
)

// patience is how long a client waits for a reply. It is longer than any of a node's timeouts.
const patience = 2 * time.Minute

// errNotSent is the error of a request that reached no node.
var errNotSent = errors.New("the node takes no clients")

// listener is a CQL port in memory.
type listener struct {
	addr     netip.AddrPort
	incoming chan net.Conn
	closed   chan struct{}
	close    func()

	mu sync.Mutex
	// open holds the clients' ends, and is nil once they have been severed.
	open map[net.Conn]bool
}

func newListener(addr netip.AddrPort) *listener {
	l := &listener{addr: addr, incoming: make(chan net.Conn), closed: make(chan struct{}), open: map[net.Conn]bool{}}
	l.close = sync.OnceFunc(func() { close(l.closed) })
	return l
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

func (l *listener) Close() error {
	l.close()
	return nil
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.incoming:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// track has sever close a connection, and reports false if that has happened.
func (l *listener) track(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open != nil {
		l.open[conn] = true
	}
	return l.open != nil
}

// sever ends all connections at once, so that no more replies get out.
func (l *listener) sever() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.open {
		conn.Close()
	}
	l.open = nil
}

// session is a connection that speaks version 4 of the native protocol, one
// request at a time. Unlike a driver it never retries, so every outcome is seen.
type session struct {
	port   *listener
	conn   net.Conn
	broken bool
}

func dial(port *listener) (*session, error) {
	near, far := net.Pipe()
	if port == nil || !port.track(near) {
		return nil, errNotSent
	}
	select {
	case port.incoming <- far:
	case <-port.closed:
		return nil, errNotSent
	}
	s := &session{port: port, conn: near}
	if _, err := s.exchange(protocol.OpStartup, []byte("\x00\x01\x00\x0bCQL_VERSION\x00\x053.0.0")); err != nil {
		return nil, errNotSent
	}
	return s, nil
}

func (s *session) exchange(opcode protocol.Opcode, body []byte) (*reply, error) {
	const version, hasWarnings, errorOpcode = 4, 0x08, 0x00
	request := binary.BigEndian.AppendUint32([]byte{version, 0, 0, 0, byte(opcode)}, uint32(len(body)))
	var head [9]byte
	var r reply
	err := s.conn.SetDeadline(time.Now().Add(patience))
	if err == nil {
		_, err = s.conn.Write(append(request, body...))
	}
	if err == nil {
		_, err = io.ReadFull(s.conn, head[:])
	}
	if err == nil {
		r = make(reply, binary.BigEndian.Uint32(head[5:]))
		_, err = io.ReadFull(s.conn, r)
	}
	if s.broken = err != nil; s.broken {
		return nil, fmt.Errorf("no reply: %w", err)
	}
	if head[1]&hasWarnings != 0 {
		for range r.short() {
			r.text()
		}
	}
	if head[4] == errorOpcode {
		return nil, &cql.Error{Code: cql.Code(r.int()), Message: r.text()}
	}
	return &r, nil
}

// row holds a row's values, which are nil where they are null.
type row [][]byte

// number returns an integer column, or 0 if it is null.
func (r row) number(column int) int64 {
	if r[column] == nil {
		return 0
	}
	return cql.DecodeInt(r[column])
}

func (r row) String() string {
	numbers := make([]int64, len(r))
	for i := range r {
		numbers[i] = r.number(i)
	}
	return fmt.Sprint(numbers)
}

// query runs a statement, and fetches all its pages. A pageSize of 0 asks for one.
// A transaction that commits at LOCAL_QUORUM is LOCAL_SERIAL.
func (s *session) query(text string, level cql.Consistency, pageSize int) (rows []row, err error) {
	const hasPageSize, hasPagingState, hasSerial = 0x04, 0x08, 0x10
	serial := cql.Serial
	if level == cql.LocalQuorum {
		serial = cql.LocalSerial
	}
	var state []byte
	for more := true; more; more = state != nil {
		body := binary.BigEndian.AppendUint16(appendBytes(nil, []byte(text)), uint16(level))
		flags := len(body)
		body = binary.BigEndian.AppendUint32(append(body, hasPageSize|hasSerial), uint32(cmp.Or(pageSize, math.MaxInt32)))
		if state != nil {
			body[flags] |= hasPagingState
			body = appendBytes(body, state)
		}
		r, err := s.exchange(protocol.OpQuery, binary.BigEndian.AppendUint16(body, uint16(serial)))
		if err != nil {
			return nil, err
		}
		rows, state = r.appendRows(rows)
	}
	return rows, nil
}

func appendBytes(dst, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(data))), data...)
}

// reply is what is left to read of a response's body.
type reply []byte

func (r *reply) take(n int) (taken []byte) {
	taken, *r = (*r)[:n], (*r)[n:]
	return taken
}

func (r *reply) short() int   { return int(binary.BigEndian.Uint16(r.take(2))) }
func (r *reply) int() int     { return int(int32(binary.BigEndian.Uint32(r.take(4)))) }
func (r *reply) text() string { return string(r.take(r.short())) }

func (r *reply) bytes() []byte {
	if n := r.int(); n >= 0 {
		return r.take(n)
	}
	return nil
}

// appendRows reads a result, whose columns must all be of simple types.
func (r *reply) appendRows(rows []row) (_ []row, pagingState []byte) {
	const rowsKind, oneTable, hasMorePages = 2, 0x01, 0x02
	if r.int() != rowsKind {
		return rows, nil
	}
	flags, columns := r.int(), r.int()
	if flags&hasMorePages != 0 {
		pagingState = r.bytes()
	}
	for i := range columns {
		if i == 0 || flags&oneTable == 0 {
			_, _ = r.text(), r.text()
		}
		_, _ = r.text(), r.short()
	}
	for range r.int() {
		values := make(row, columns)
		for i := range values {
			values[i] = r.bytes()
		}
		rows = append(rows, values)
	}
	return rows, pagingState
}

// client keeps a session with each machine that it has used. It is for one goroutine.
type client map[*machine]*session

func (c client) query(m *machine, text string, level cql.Consistency, pageSize int) (_ []row, err error) {
	s, port := c[m], m.port.Load()
	if s == nil || s.broken || s.port != port {
		if s, err = dial(port); err != nil {
			return nil, err
		}
		c[m] = s
	}
	return s.query(text, level, pageSize)
}

func (c client) close() {
	for _, s := range c {
		s.conn.Close()
	}
}
