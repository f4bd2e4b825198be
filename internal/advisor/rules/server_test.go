package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/schema"
)

func TestWarnings(t *testing.T) {
	cql := `CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
		CREATE TABLE shop.sound (id int PRIMARY KEY, data blob, tags set<text>) WITH gc_grace_seconds = 0;
		CREATE TABLE shop.daily (day date, id uuid, name text, tags list<text>, PRIMARY KEY (day, id));
		CREATE TABLE shop.wide (id int PRIMARY KEY`
	for i := range 2 * maxWarnings {
		cql += fmt.Sprintf(", c%d%s list<int>", i, strings.Repeat("x", maxWarningBytes))
	}
	catalog := build(t, cql+");", evidence.Sibyl).Catalog
	for _, test := range []struct {
		name   string
		action schema.Action
		table  string
		nodes  int
		want   []string
	}{
		{"one node", schema.Created, "", 1, nil},
		{"three nodes", schema.Created, "", 3, []string{"[simple-strategy]", "[under-replicated]"}},
		{"only info", schema.Created, "sound", 3, nil},
		{"only its own", schema.Updated, "daily", 3, []string{"[date-partition]", "[list-column]"}},
		{"dropped", schema.Dropped, "daily", 3, nil},
		{"since dropped", schema.Created, "gone", 3, nil},
		{"bounded", schema.Created, "wide", 1, append(slices.Repeat([]string{"..."}, maxWarnings), "10 warnings more.")},
	} {
		change := schema.Change{Action: test.action, Target: schema.TableTarget, Keyspace: "shop", Name: test.table}
		if test.table == "" {
			change.Target = schema.KeyspaceTarget
		}
		got := Warnings(catalog, slices.Repeat([]evidence.Node{{Datacenter: "east"}}, test.nodes), change)
		if !slices.EqualFunc(got, test.want, strings.HasSuffix) {
			t.Errorf("%s: got %q, want endings %q", test.name, got, test.want)
		}
	}
}
