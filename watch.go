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

func (n *Node) ifDiskFails(ctx context.Context, react func()) {
	select {
	case <-ctx.Done():
	case <-n.store.Failed():
		react()
	}
}

func (n *Node) watchPartitions(ctx context.Context) {
	if threshold := n.config.Guardrails.PartitionSizeWarn; threshold != GuardrailOff {
		n.store.WatchPartitions(ctx, threshold)
	}
}
