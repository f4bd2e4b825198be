package fault

import (
	"testing"
	"time"

	"github.com/sibyldb/sibyl"
	"github.com/sibyldb/sibyl/internal/cql"
)

func TestDefaultsPurgeTombstonesUnasked(t *testing.T) {
	scenario(t, sibyl.Timeouts{}, nil, func(_ *world, n []*machine) {
		time.Sleep(3 * time.Minute)
		n[0].write(cql.All, "DELETE FROM k.cells WHERE p = 0")
		deleted := time.Now()
		time.Sleep(sibyl.DefaultTimeouts().RepairInterval + 3*time.Minute)
		// Only a tombstone that is gone lets an older write show.
		n[0].write(cql.All, "UPDATE k.cells USING TIMESTAMP %d SET v = 1 WHERE p = 0 AND c = 0", deleted.Add(-time.Second).UnixMicro())
		for _, m := range n {
			m.expectOwn("cells", 1)
		}
	})
}
