package transport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/google/uuid"
)

const (
	// version rises with each change to what nodes send that older ones would misread.
	version = 1
	// handshakeTimeout bounds a dial with its handshake.
	handshakeTimeout = 3 * time.Second
)

// Hello is what nodes tell each other when they connect. Every version must be able to read it.
type Hello struct {
	Version     int    `json:"version"`
	ClusterName string `json:"cluster_name"`
	// ClusterID is Nil while the node has no cluster.
	ClusterID     uuid.UUID      `json:"cluster_id"`
	NodeID        uuid.UUID      `json:"node_id"`
	Address       netip.AddrPort `json:"address"`
	GossipAddress netip.AddrPort `json:"gossip_address"`
	Epoch         uint64         `json:"epoch"`
}

// greeting is the first message each way on a stream.
type greeting struct {
	Hello
	Run uint64 `json:"run"`
	// Want is the node that the dialler means to send to, or Nil if it only greets.
	Want uuid.UUID `json:"want,omitzero"`
	// Refusal is why the node that was dialled will not talk.
	Refusal  string `json:"refusal,omitempty"`
	Banished bool   `json:"banished,omitempty"`
}

// Refusal is the error of a handshake that either end turned down.
// It matches ErrBanished only if it is the peer that has banished this node.
type Refusal struct {
	Peer   Hello
	Reason string

	banished bool
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("cannot talk to the node at %s: %s", r.Peer.Address, r.Reason)
}

// Is serves errors.Is.
func (r *Refusal) Is(target error) bool { return r.banished && target == ErrBanished }

// Greet exchanges Hellos with whichever node is at an address. Its error is a *Refusal, or else ErrUnreachable.
func (t *Transport) Greet(ctx context.Context, addr netip.AddrPort) (Hello, error) {
	s, theirs, err := t.connect(ctx, addr, uuid.Nil)
	if _, refused := errors.AsType[*Refusal](err); refused {
		return Hello{}, err
	} else if err != nil {
		return Hello{}, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	s.close()
	t.peer(theirs.NodeID).greeted(theirs, nil)
	return theirs.Hello, nil
}

// connect dials an address and shakes hands.
func (t *Transport) connect(ctx context.Context, addr netip.AddrPort, want uuid.UUID) (stream, greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	s, err := t.config.Network.dial(ctx, addr)
	if err != nil {
		return nil, greeting{}, err
	}
	stop := context.AfterFunc(ctx, s.close)
	theirs, err := t.introduce(s, want)
	if !stop() {
		err = fmt.Errorf("no handshake from %s: %w", addr, ctx.Err())
	}
	if err != nil {
		s.close()
		return nil, greeting{}, err
	}
	return s, theirs, nil
}

// introduce is the dialler's half of a handshake.
func (t *Transport) introduce(s stream, want uuid.UUID) (greeting, error) {
	ours := t.greeting()
	ours.Want = want
	if err := sendGreeting(s, ours); err != nil {
		return greeting{}, err
	}
	theirs, err := receiveGreeting(s)
	switch {
	case err != nil:
		return greeting{}, err
	case want != uuid.Nil && theirs.NodeID != want:
		return greeting{}, fmt.Errorf("the node at %s is %s, not %s", theirs.Address, theirs.NodeID, want)
	case theirs.Refusal != "":
		return greeting{}, &Refusal{Peer: theirs.Hello, Reason: theirs.Refusal, banished: theirs.Banished}
	}
	if err := t.check(ours.Hello, theirs.Hello); err != nil {
		return greeting{}, &Refusal{Peer: theirs.Hello, Reason: err.Error()}
	}
	return theirs, nil
}

// welcome is the other half. It returns the peer, if that is going to send on the stream.
func (t *Transport) welcome(s stream) (*peer, error) {
	defer time.AfterFunc(handshakeTimeout, s.close).Stop()
	theirs, err := receiveGreeting(s)
	if err != nil {
		return nil, err
	}
	ours := t.greeting()
	if theirs.Want != uuid.Nil && theirs.Want != ours.NodeID {
		if t.config.Misdialled != nil && t.check(ours.Hello, theirs.Hello) == nil {
			t.config.Misdialled(theirs.Hello)
		}
		return nil, sendGreeting(s, ours)
	}
	if err := t.check(ours.Hello, theirs.Hello); err != nil {
		ours.Refusal, ours.Banished = err.Error(), errors.Is(err, ErrBanished)
		return nil, errors.Join(err, sendGreeting(s, ours))
	}
	p := t.peer(theirs.NodeID)
	if theirs.Want == uuid.Nil || p.local {
		p.greeted(theirs, nil)
		return nil, sendGreeting(s, ours)
	}
	p.greeted(theirs, s)
	return p, sendGreeting(s, ours)
}

func (t *Transport) greeting() greeting {
	<-t.bound
	hello := t.config.Hello()
	hello.Version = version
	if !hello.Address.IsValid() {
		hello.Address = t.addr
	}
	return greeting{Hello: hello, Run: t.run}
}

// check returns the reason to refuse a peer, in words that are true at both ends.
func (t *Transport) check(ours, theirs Hello) error {
	differs := func(what string, our, their any) error {
		return fmt.Errorf("the %s is %v at %s but %v at %s", what, our, ours.Address, their, theirs.Address)
	}
	switch {
	case ours.Version != theirs.Version:
		return differs("internode protocol version", ours.Version, theirs.Version)
	case ours.ClusterName != theirs.ClusterName:
		return differs("cluster name", "'"+ours.ClusterName+"'", "'"+theirs.ClusterName+"'")
	case ours.ClusterID != theirs.ClusterID && ours.ClusterID != uuid.Nil && theirs.ClusterID != uuid.Nil:
		return differs("cluster id", ours.ClusterID, theirs.ClusterID)
	case t.config.Check != nil:
		return t.config.Check(theirs)
	}
	return nil
}

func sendGreeting(s stream, g greeting) error {
	encoded, err := json.Marshal(g)
	if err != nil {
		return err
	}
	return s.send(encoded)
}

func receiveGreeting(s stream) (greeting, error) {
	var g greeting
	encoded, err := s.receive()
	if err != nil {
		return g, err
	}
	if err := json.Unmarshal(encoded, &g); err != nil {
		return g, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return g, nil
}
