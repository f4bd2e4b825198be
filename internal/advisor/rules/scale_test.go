package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sibyldb/sibyl/internal/advisor/design"
	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/schema"
)

// flawed returns a design whose every table has several findings with fixes.
func flawed(t testing.TB, tables int) *design.Design {
	var cql strings.Builder
	cql.WriteString("CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};\n")
	for i := range tables {
		fmt.Fprintf(&cql, "CREATE TABLE shop.t%d (id uuid, at timestamp, name text, created_at text, tags list<text>, data blob, PRIMARY KEY (id, at));\n", i)
		fmt.Fprintf(&cql, "SELECT * FROM shop.t%d WHERE name = ?;\n", i)
	}
	return build(t, cql.String(), evidence.UnknownEngine)
}

func BenchmarkRun(b *testing.B) {
	for _, tables := range []int{500, 5000} {
		b.Run(fmt.Sprint(tables), func(b *testing.B) {
			subject := Subject{Design: flawed(b, tables)}
			for b.Loop() {
				Run(subject, Settings{})
			}
		})
	}
}

func BenchmarkWarnings(b *testing.B) {
	catalog := flawed(b, 5000).Catalog
	for b.Loop() {
		Warnings(catalog, []evidence.Node{{}}, schema.Change{Action: schema.Created, Target: schema.TableTarget, Keyspace: "shop", Name: "t1"})
	}
}

func TestTooManyTablesAtItsDefaults(t *testing.T) {
	for tables, want := range map[int]string{200: "", 201: "warning", 499: "warning", 500: "error"} {
		var got string
		for _, f := range Run(Subject{Design: flawed(t, tables)}, Settings{}).Findings {
			if f.Rule == &tooManyTables {
				got = f.Level.String()
			}
		}
		if got != want {
			t.Errorf("%d tables: got %q, want %q", tables, got, want)
		}
	}
}

func TestWideTableHasOneFixForEachRule(t *testing.T) {
	for columns, isWide := range map[int]bool{99: false, 100: true} {
		cql := "CREATE TABLE t (id int PRIMARY KEY"
		for i := range columns - 1 {
			cql += fmt.Sprintf(", c%d set<int>", i)
		}
		findings := Run(Subject{Design: build(t, cql+");", evidence.UnknownEngine)}, Settings{}).Findings
		if (findings[0].Rule == &tooManyColumns) != isWide {
			t.Errorf("%d columns: the first finding is %s", columns, findings[0].Rule.Name)
		}
		fixed := slices.DeleteFunc(findings, func(f Finding) bool { return f.Fix == "" })
		if len(fixed) != 1 || strings.Count(fixed[0].Fix, "frozen<set<int>>") != columns-1 {
			t.Errorf("%d columns: got %d fixes, want one for them all", columns, len(fixed))
		}
	}
}
