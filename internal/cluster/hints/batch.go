package hints

import (
	"context"
	"time"

	"github.com/sibyldb/sibyl/internal/cluster/transport"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/storage"
	"github.com/sibyldb/sibyl/internal/wire"
)

// A batch is stored as the time of its arrival, then its encoded mutations.
const batchGroup = "batches"

// NewBatch returns the bodies of StoreBatch and ForgetBatch for some encoded mutations.
func NewBatch(created mutation.Seconds, mutations [][]byte) (store, forget []byte) {
	forget = []byte(newKey(created))
	var e wire.Encoder
	e.Bytes(forget)
	for _, encoded := range mutations {
		e.Bytes(encoded)
	}
	return e.Data, forget
}

func (s *Store) serveBatches() {
	put := func(record storage.Record) error {
		return s.Store.PutRecords(map[string][]storage.Record{batchGroup: {record}})
	}
	s.Cluster.Transport.Handle(transport.StoreBatch, func(ctx context.Context, request transport.Request) ([]byte, error) {
		if err := s.Store.CheckRoom(); err != nil {
			return nil, err
		}
		// A node that did not know the batch's tables would take them for dropped.
		if _, err := s.Cluster.Log.CatchUp(ctx, request.From, request.Epoch); err != nil {
			return nil, err
		}
		d := wire.Decoder{Data: request.Body}
		key := string(d.Bytes())
		if len(key) != len(newKey(0)) {
			return nil, wire.ErrTruncated
		}
		var e wire.Encoder
		e.Int(time.Now().UnixMilli())
		defer s.setHasBatches(true)
		return nil, put(storage.Record{Key: key, Value: append(e.Data, d.Data...)})
	})
	s.Cluster.Transport.Handle(transport.ForgetBatch, func(_ context.Context, request transport.Request) ([]byte, error) {
		return nil, put(storage.Record{Key: string(request.Body)})
	})
}

func (s *Store) setHasBatches(has bool) (had bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	had, s.hasBatches = s.hasBatches, has
	return had
}

// replayBatches turns into hints the batches that their coordinators have had time to finish, and did not.
func (s *Store) replayBatches() error {
	if !s.setHasBatches(false) {
		return nil
	}
	var router *router
	var done []storage.Record
	err := s.Store.EachRecord(batchGroup, func(record storage.Record) bool {
		s.setHasBatches(true)
		d := wire.Decoder{Data: record.Value}
		if time.Since(time.UnixMilli(d.Int())).Abs() < 2*s.WriteTimeout {
			return true
		}
		if router == nil {
			router = newRouter(s.Cluster.Log.State())
		}
		for d.More() {
			if s.scatter(router, createdAt(record.Key), d.Bytes()) != nil {
				return false
			}
		}
		done = append(done, storage.Record{Key: record.Key})
		return len(done) < maxRoundHints
	})
	if err != nil {
		s.setHasBatches(true)
		return err
	}
	return s.retire(batchGroup, done)
}
