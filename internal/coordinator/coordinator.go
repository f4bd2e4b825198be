// Package coordinator runs a request against the replicas that hold its data:
// it checks the consistency level, turns stored rows into live ones, and leads
// counter increments and transactions.
//
// The cluster has one node, so the only replica is the local store, which is called directly.
package coordinator

import (
	"context"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/storage"
)

// Coordinator is safe for concurrent use.
type Coordinator struct {
	replica *storage.Store
	self    *metadata.Node
}

// New returns the coordinator of a node.
func New(replica *storage.Store, self *metadata.Node) *Coordinator {
	return &Coordinator{replica: replica, self: self}
}

// Request is what all the operations of one statement share.
type Request struct {
	Context           context.Context
	State             *metadata.State
	Consistency       cql.Consistency
	SerialConsistency cql.Consistency
	// Now decides what has expired.
	Now mutation.Seconds
}

// Writes are normalized mutations, each for a different partition, with the table of each.
type Writes struct {
	Tables    []*schema.Table
	Mutations []*mutation.Mutation
}

// Write applies all of the writes or none, and returns once they are durable.
func (c *Coordinator) Write(request *Request, writes Writes) error {
	if request.Consistency.IsSerial() {
		return cql.Invalidf("You must use conditional updates for serializable writes")
	}
	if err := c.admit(request, writes); err != nil {
		return err
	}
	return c.replica.Apply(writes.Mutations)
}

// admit checks that the writes can reach enough replicas, and stamps them.
func (c *Coordinator) admit(request *Request, writes Writes) error {
	for i, m := range writes.Mutations {
		if err := c.checkAvailable(request.State, writes.Tables[i], request.Consistency); err != nil {
			return err
		}
		m.Table, m.Epoch, m.Created = writes.Tables[i].Storage, request.State.Epoch, request.Now
	}
	return nil
}

// Read gives sink the rows that are live.
func (c *Coordinator) Read(request *Request, table *schema.Table, read *mutation.Read, sink Sink) error {
	switch level := request.Consistency; {
	case level == cql.Any:
		return cql.Invalidf("ANY ConsistencyLevel is only supported for writes")
	case level.IsSerial() && len(read.Keys) > 1:
		return cql.Invalidf("SERIAL/LOCAL_SERIAL consistency may only be requested for one partition at a time")
	}
	if err := c.checkAvailable(request.State, table, request.Consistency); err != nil {
		return err
	}
	if request.Consistency.IsSerial() {
		// An update of nothing: it returns only when what it read can no longer be lost.
		return c.replica.Update(nil, func() error { return c.readLocal(request, table, read, sink) })
	}
	return c.readLocal(request, table, read, sink)
}

func (c *Coordinator) readLocal(request *Request, table *schema.Table, read *mutation.Read, sink Sink) error {
	read.Table = table.Storage
	return c.replica.Read(read, Resolve(request, table, sink))
}

// Transaction is a write to one partition that depends on what it holds.
type Transaction struct {
	Table *schema.Table
	// Read names one partition. Sink gets its live rows, and then Decide returns
	// what to write to it, normalized, or nil. No other write comes in between.
	Read   *mutation.Read
	Sink   Sink
	Decide func() (*mutation.Partition, error)
}

// Transact runs a transaction, and returns once its outcome is durable.
func (c *Coordinator) Transact(request *Request, txn Transaction) error {
	if !request.SerialConsistency.IsSerial() {
		return cql.Invalidf("Invalid consistency for conditional update. Must be one of SERIAL or LOCAL_SERIAL")
	}
	if request.Consistency.IsSerial() {
		return cql.Invalidf("%s is not supported as conditional update commit consistency; set it as the serial consistency", request.Consistency)
	}
	if err := c.checkAvailable(request.State, txn.Table, request.SerialConsistency); err != nil {
		return err
	}
	m := &mutation.Mutation{Partition: mutation.Partition{Key: txn.Read.Keys[0]}}
	writes := Writes{Tables: []*schema.Table{txn.Table}, Mutations: []*mutation.Mutation{m}}
	if err := c.admit(request, writes); err != nil {
		return err
	}
	return c.replica.Update(writes.Mutations, func() error {
		if err := c.readLocal(request, txn.Table, txn.Read, txn.Sink); err != nil {
			return err
		}
		update, err := txn.Decide()
		if update != nil {
			m.Partition = *update
		}
		return err
	})
}

// PurgeHorizon returns the time before which a table's tombstones may be
// forgotten. No other replica can have missed them, so only the table's grace counts.
func PurgeHorizon(table *schema.Table, now mutation.Seconds) mutation.Seconds {
	return now - mutation.Seconds(table.Options.GCGraceSeconds)
}
