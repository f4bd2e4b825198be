package expr

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
)

func sampleTable(t testing.TB) *fixture {
	t.Helper()
	script, err := os.ReadFile("testdata/table.cql")
	if err != nil {
		t.Fatal(err)
	}
	return newFixture(t, string(script))
}

// TestCases runs each line of a command against table.cql. The commands are:
//
//	select [rows=N]  selectors, over the first N rows (1 by default)
//	assign           column = term
//	group            items of GROUP BY
func TestCases(t *testing.T) {
	table := sampleTable(t)
	datadriven.Walk(t, "testdata/cases", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			f, rows := *table, 1
			d.MaybeScanArgs(t, "rows", &rows)
			f.rows = f.rows[:rows]
			var out strings.Builder
			for line := range strings.SplitSeq(d.Input, "\n") {
				text := "SELECT " + line + " FROM t"
				switch d.Cmd {
				case "assign":
					name, term, _ := strings.Cut(line, " = ")
					text = fmt.Sprintf("INSERT INTO t (%s) VALUES (%s)", name, term)
				case "group":
					text = "SELECT k FROM t GROUP BY " + line
				}
				fmt.Fprintln(&out, report(f.run(parse(t, text))))
			}
			return out.String()
		})
	})
}

var signatureList = regexp.MustCompile(` \([a-z ]+ signatures: .*\)`)

func report(result outcome, err error) string {
	if failure, ok := errors.AsType[*cql.Error](err); ok {
		message := signatureList.ReplaceAllString(failure.Message, "")
		if failure.Code == cql.FunctionError {
			return fmt.Sprintf("failure of %s.%s%v: %s", failure.Keyspace, failure.Name, failure.Arguments, message)
		}
		return fmt.Sprintf("error %#x: %s", failure.Code, message)
	}
	var items []string
	for _, m := range result.markers {
		items = append(items, fmt.Sprintf("marker %s: %s", m.Name, m.Type))
	}
	for _, row := range result.rows {
		for i, c := range result.columns {
			items = append(items, fmt.Sprintf("%s: %s = %s", c.Name, c.Type, c.Type.Format(row[i])))
		}
	}
	return strings.Join(items, "; ")
}

func (f *fixture) selection(t testing.TB, selectors string) *Selection {
	t.Helper()
	selection, err := f.binder().Selection(parse(t, "SELECT "+selectors+" FROM t").(*syntax.Select))
	if err != nil {
		t.Fatal(err)
	}
	return selection
}

func (f *fixture) term(t testing.TB, column, text string) (Expr, error) {
	t.Helper()
	insert := parse(t, "INSERT INTO t (k) VALUES ("+text+")").(*syntax.Insert)
	return f.binder().Term(insert.Values[0], column, f.table.Column(column).Type)
}

func TestNullAndUnsetMarkers(t *testing.T) {
	f := sampleTable(t)
	for _, c := range []struct{ column, term, null, unset string }{
		{"tp", "(?, 'x')", "(null, 'x')", "Invalid unset value for tuple field number 0"},
		{"u", "{a: ?}", `{a: null, "B": null}`, `{a: null, "B": null}`},
		{"fu", "{a: ?}", `{a: null, "B": null}`, "Invalid unset value for field 'a' of user defined type pair"},
		{"v", "[1, ?]", "null is not supported inside vectors", "unset is not supported inside vectors"},
		{"i", "blob_as_int(?)", "null", "Invalid unset value for argument in call to function blob_as_int"},
	} {
		term, err := f.term(t, c.column, c.term)
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range []string{c.null, c.unset} {
			value, err := term.Eval(testEnv([][]byte{nil, cql.Unset}[i]))
			got := term.Type().Format(value)
			if err != nil {
				got = err.Error()
			}
			if !strings.EqualFold(got, want) {
				t.Errorf("%s = %s: got %s, want %s", c.column, c.term, got, want)
			}
		}
	}
}

func TestUnsetBoundLeavesSliceOpen(t *testing.T) {
	f := sampleTable(t)
	env := testEnv(cql.Unset, cql.EncodeInt32(2))
	env.Row = f.rows[0]
	selection := f.selection(t, "st[?..?]")
	row, err := selection.Eval(env, nil)
	if err != nil || selection.Columns[0].Type.Format(row[0]) != "{1, 2}" {
		t.Errorf("got %x, %v", row, err)
	}
}

// Trying each overload afresh at each level would not end in the life of the test.
func TestDeepNestingBinds(t *testing.T) {
	const depth = 150
	f := sampleTable(t)
	for text, want := range map[string]int64{
		"1" + strings.Repeat(" + 1", depth):                                     depth + 1,
		strings.Repeat("1 + (", depth) + "1" + strings.Repeat(")", depth):       depth + 1,
		strings.Repeat("abs(", depth) + "-7" + strings.Repeat(")", depth):       7,
		strings.Repeat("collection_max([", 99) + "7" + strings.Repeat("])", 99): 7,
	} {
		term, err := f.term(t, "i", text)
		if err != nil {
			t.Fatal(err)
		}
		if value, _ := Constant(term); cql.DecodeInt(value) != want {
			t.Errorf("%.20s...: got %x, want %d", text, value, want)
		}
	}
	_, err := f.term(t, "i", strings.Repeat("? + (", depth)+"?"+strings.Repeat(")", depth))
	if err == nil || !strings.Contains(err.Error(), "Ambiguous") {
		t.Errorf("got %v, want an ambiguity", err)
	}
}

func TestGroupKeepsFirstRowAndResets(t *testing.T) {
	f := sampleTable(t)
	group, env := f.selection(t, "s, max(s), count(*)").NewGroup(), testEnv()
	env.Row = f.rows[0]
	if err := group.Add(env); err != nil {
		t.Fatal(err)
	}
	copy(env.Row.Value(f.table.Column("s")), "reuse")
	for _, want := range []string{"hello|hello|\x00\x00\x00\x00\x00\x00\x00\x01", "||\x00\x00\x00\x00\x00\x00\x00\x00"} {
		row, err := group.Finish(env, nil)
		if got := string(bytes.Join(row, []byte("|"))); err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestPlainColumnsDoNotAllocate(t *testing.T) {
	f := sampleTable(t)
	selection, env, out := f.selection(t, "k, c, s, fu"), testEnv(), make([][]byte, 0, 4)
	env.Row = f.rows[0]
	if allocations := testing.AllocsPerRun(10, func() { out, _ = selection.Eval(env, out[:0]) }); allocations > 0 || len(out) != 4 {
		t.Errorf("%v allocations for %d values", allocations, len(out))
	}
}

// FuzzExpression checks that any selector or term gives a result or an error with a class.
func FuzzExpression(f *testing.F) {
	table := sampleTable(f)
	for _, seed := range []string{
		"(decimal)1e9 / de % -(vi)", "writetime(m['a'..])", "to_json([(u.a, {i})])", "mask_inner(s, 1, 2, '#')", "(pair){a: max(i)}",
		"floor(ts + 1mo, 2d)", "cast(blob_as_decimal(0x0000000101) as text)", "similarity_cosine(v, [1, 2])", "{'a': from_json('1')}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, form := range []string{"SELECT JSON %s FROM t", "INSERT INTO t (de) VALUES (%s)", "INSERT INTO t (m) VALUES (%s)"} {
			stmt, err := syntax.Parse(fmt.Sprintf(form, text))
			if insert, ok := stmt.(*syntax.Insert); err != nil || ok && len(insert.Values) != 1 {
				continue
			}
			if _, err := table.run(stmt); err != nil && !errors.As(err, new(*cql.Error)) {
				t.Errorf("%s: error without a class: %v", text, err)
			}
		}
	})
}
