package admin

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"sync"

	"github.com/sibyldb/sibyl/internal/cluster"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/query"
	"github.com/sibyldb/sibyl/internal/snapshot"
	"github.com/sibyldb/sibyl/internal/storage"
)

// maxUploadBytes is room for a batch that ends with the largest write.
const maxUploadBytes = 65 << 20

// Backups is the parts of a node that the commands for snapshots reach.
type Backups struct {
	Cluster  *cluster.Cluster
	Keeper   *snapshot.Keeper
	Sweeper  *storage.Sweeper
	Receiver snapshot.Receiver

	// upload is the start of a batch that is too large for one request. A node holds one at a time.
	mu       sync.Mutex
	uploadID string
	upload   []byte
}

// Procedures returns the commands that nodetool calls. Their structured arguments are JSON, and their bytes base64.
func (b *Backups) Procedures() map[string]query.Procedure {
	return map[string]query.Procedure{
		"snapshot":       takes(1, 1, b.take),
		"listsnapshots":  takes(0, 0, b.list),
		"clearsnapshot":  takes(1, 1, b.clear),
		"exportsnapshot": takes(1, 1, b.export),
		"restore":        takes(2, 3, b.restore),
		"restore_upload": takes(2, 2, b.addToUpload),
	}
}

// take takes a snapshot.Order, and returns the folder.
func (b *Backups) take(_ context.Context, args []string) (any, error) {
	var order snapshot.Order
	if err := json.Unmarshal([]byte(args[0]), &order); err != nil {
		return nil, refusal(err)
	}
	folder, err := b.Keeper.Take(order, b.Cluster.ID, b.Cluster.Log.State)
	return folder, refusal(err)
}

func (b *Backups) list(context.Context, []string) (any, error) { return b.Keeper.List() }

// clear takes a snapshot.Filter, and returns how many it deleted.
func (b *Backups) clear(_ context.Context, args []string) (any, error) {
	var filter snapshot.Filter
	if err := json.Unmarshal([]byte(args[0]), &filter); err != nil {
		return nil, refusal(err)
	}
	cleared, err := b.Keeper.Clear(filter)
	if err != nil {
		return nil, refusal(err)
	}
	return cleared, b.Sweeper.ReclaimDropped()
}

// export takes a tag, and returns its folder.
func (b *Backups) export(_ context.Context, args []string) (any, error) {
	folder, err := b.Keeper.Export(args[0])
	return folder, refusal(err)
}

// restore takes a snapshot.Origin, a batch and, if that is only the batch's end, the id of the upload that has its start.
func (b *Backups) restore(ctx context.Context, args []string) (any, error) {
	var origin snapshot.Origin
	if err := json.Unmarshal([]byte(args[0]), &origin); err != nil {
		return nil, refusal(err)
	}
	var start []byte
	if len(args) == 3 {
		if start = b.takeUpload(args[2]); start == nil {
			return nil, errUploadLost
		}
	}
	batch, err := base64.StdEncoding.AppendDecode(start, []byte(args[1]))
	if err != nil {
		return nil, refusal(err)
	}
	return nil, b.Receiver.Write(ctx, &origin, batch)
}

var errUploadLost = cql.Errorf(cql.Overloaded, "Another restore is sending very large values through this node")

// addToUpload takes the id of an upload, which may be new, and more of its bytes. It returns how many the upload has.
func (b *Backups) addToUpload(_ context.Context, args []string) (_ any, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.uploadID != args[0] {
		b.uploadID, b.upload = args[0], nil
	}
	if b.upload, err = base64.StdEncoding.AppendDecode(b.upload, []byte(args[1])); err == nil && len(b.upload) > maxUploadBytes {
		err = cql.Invalidf("A batch to restore cannot be larger than %d MiB", maxUploadBytes>>20)
	}
	if err != nil {
		b.upload = nil
	}
	return len(b.upload), refusal(err)
}

func (b *Backups) takeUpload(id string) (upload []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.uploadID == id {
		upload, b.upload = b.upload, nil
	}
	return upload
}
