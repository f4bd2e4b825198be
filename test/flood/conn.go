package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	opError, opStartup, opQuery = 0, 1, 7
	overloadedCode              = 0x1001
	// patience bounds the life of a connection.
	patience = 5 * time.Minute
)

var errOverloaded = errors.New("overloaded")

// conn speaks protocol version 4 by hand, since no driver will send without waiting, or leave its replies unread.
type conn struct {
	net.Conn
	replies *bufio.Reader
}

func dial(address string) (*conn, error) {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	c := &conn{socket, bufio.NewReader(socket)}
	if err := errors.Join(c.SetDeadline(time.Now().Add(patience)), c.ask(frame(opStartup, "\x00\x01\x00\x0bCQL_VERSION\x00\x053.0.0"))); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// frame leaves the stream at 0: replies are only counted.
func frame(opcode byte, body string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{4, 0, 0, 0, opcode}, uint32(len(body))), body...)
}

// query returns an unpaged statement at ONE.
func query(format string, args ...any) []byte {
	text := fmt.Sprintf(format, args...)
	return frame(opQuery, string(binary.BigEndian.AppendUint32(nil, uint32(len(text))))+text+"\x00\x01\x00")
}

func (c *conn) ask(request []byte) error {
	if _, err := c.Write(request); err != nil {
		return err
	}
	return c.receive()
}

// receive returns the error in the next reply, if it has one.
func (c *conn) receive() error {
	var header [9]byte
	if _, err := io.ReadFull(c.replies, header[:]); err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(header[5:]))
	if header[4] != opError {
		_, err := c.replies.Discard(size)
		return err
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c.replies, body); err != nil {
		return err
	} else if binary.BigEndian.Uint32(body) == overloadedCode {
		return errOverloaded
	}
	return fmt.Errorf("the node answered %q", body)
}
