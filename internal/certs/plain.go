package certs

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
)

var (
	// A TLS record begins with its kind and major version. Neither gRPC nor memberlist begins so.
	handshakeRecord, alertRecord = []byte{22, 3}, []byte{21, 3}
	// versionAlert is the record that tells a node without TLS why it is turned away.
	versionAlert = []byte{21, 3, 3, 0, 2, 2, 70}

	errPeerUsesTLS = errors.New("the other end uses TLS between nodes, but this node does not")
)

// Plain stands in for a Folder between nodes without TLS. It protects nothing, and only logs peers that do use TLS.
type Plain struct{ complaints *complaints }

// NewPlain returns a Plain.
func NewPlain(logger *slog.Logger) Plain { return Plain{newComplaints(logger)} }

// Accept watches a socket that a node has dialled.
func (p Plain) Accept(socket net.Conn) net.Conn {
	return &plainConn{Conn: socket, complaints: p.complaints}
}

// Connect watches a socket to a node.
func (p Plain) Connect(_ context.Context, socket net.Conn) (net.Conn, error) {
	return p.Accept(socket), nil
}

// Seal returns the packet.
func (Plain) Seal(packet []byte) []byte { return packet }

// Unseal returns the packet.
func (Plain) Unseal(packet []byte, _ net.Addr) ([]byte, bool) { return packet, true }

type plainConn struct {
	net.Conn
	complaints *complaints
	begun      bool
}

func (c *plainConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.begun && n > 0 {
		c.begun = true
		if bytes.HasPrefix(p[:n], handshakeRecord) || bytes.HasPrefix(p[:n], alertRecord) {
			c.complaints.about(nodeFailure, c.RemoteAddr(), errPeerUsesTLS)
			return 0, errPeerUsesTLS
		}
	}
	return n, err
}
