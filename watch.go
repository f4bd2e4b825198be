package sibyl

import (
	"context"
	"sync"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
)

// follow keeps the store told of the schema.
func (n *Node) follow() {
	var turn sync.Mutex
	tell := func(_, _ *metadata.State) {
		turn.Lock()
		defer turn.Unlock()
		n.store.Follow(n.cluster.Log.State().Catalog)
	}
	n.cluster.Log.Watch(tell)
	tell(nil, nil)
}

// closeIfDiskFails does not leave that to the program, since the others must not count on a node that stores nothing.
func (n *Node) closeIfDiskFails() {
	select {
	case <-n.life.Done():
	case <-n.store.Failed():
		_ = n.Close() // The program's own call returns the cause.
	}
}

func (n *Node) watchPartitions(ctx context.Context) {
	if threshold := n.config.Guardrails.PartitionSizeWarn; threshold != GuardrailOff {
		n.store.WatchPartitions(ctx, threshold)
	}
}
