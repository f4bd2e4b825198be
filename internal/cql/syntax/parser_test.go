package syntax

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/sibyldb/sibyl/internal/cql"
)

// TestParse runs testdata. The commands statement, term, selector and type read
// each line of their input as one of those, and print its tree or its error.
// The command script splits its whole input and parses each part.
func TestParse(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		if strings.Contains(path, "fuzz") {
			return
		}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			if d.Cmd == "script" {
				for _, span := range Split(d.Input) {
					text := d.Input[span.Start:span.End]
					fmt.Fprintf(&out, "%q\n", text)
					if _, err := Parse(text); err != nil {
						fmt.Fprintf(&out, "  %v\n", err)
					}
				}
				return out.String()
			}
			for line := range strings.SplitSeq(d.Input, "\n") {
				fmt.Fprintln(&out, outcome(t, d.Cmd, line))
			}
			return out.String()
		})
	})
}

func outcome(t *testing.T, command, text string) string {
	var node Node
	var err error
	switch command {
	case "statement":
		node, err = Parse(text)
	case "type":
		node, err = ParseType(text)
	case "term", "selector":
		p := newParser(text)
		node = p.expression(map[string]exprMode{"term": termMode, "selector": selectorMode}[command])
		p.expectEnd()
		err = p.err
	default:
		t.Fatalf("unknown command %s", command)
	}
	if failure, ok := errors.AsType[*cql.Error](err); ok {
		return map[cql.Code]string{cql.SyntaxError: "syntax: ", cql.Invalid: "invalid: "}[failure.Code] + failure.Message
	}
	checkTree(t, text, reflect.ValueOf(node), Span{0, len(text)})
	return render(reflect.ValueOf(node))
}

// render prints a tree, leaving out spans and the fields that are zero.
func render(v reflect.Value) string {
	switch node := v.Interface().(type) {
	case Name:
		return cql.QuoteName(node.Text)
	case ColumnRef:
		return cql.QuoteName(node.Text)
	case QualifiedName:
		return strings.TrimPrefix(node.Keyspace+"."+node.Name, ".")
	case Literal:
		kinds := []string{"null", "string", "int", "float", "bool", "uuid", "hex", "duration"}
		return kinds[node.Kind] + "(" + node.Text + ")"
	case Marker:
		return fmt.Sprintf("?%d%s", node.Index, node.Name)
	case Arithmetic:
		return fmt.Sprintf("(%s %c %s)", render(reflect.ValueOf(node.Left)), node.Op, render(reflect.ValueOf(node.Right)))
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return render(v.Elem())
	case reflect.Slice:
		for _, element := range v.Seq2() {
			parts = append(parts, render(element))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Struct:
		for field, value := range v.Fields() {
			switch {
			case field.Name == "Span" || value.IsZero():
			case field.Anonymous:
				parts = append(parts, render(value))
			default:
				parts = append(parts, field.Name+":"+render(value))
			}
		}
		return v.Type().Name() + "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(v.Interface())
}

// checkTree checks that each node's span is not empty, and lies in its parent's.
func checkTree(t *testing.T, text string, v reflect.Value, outer Span) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		checkTree(t, text, v.Elem(), outer)
	case reflect.Slice:
		for _, element := range v.Seq2() {
			checkTree(t, text, element, outer)
		}
	case reflect.Struct:
		if node, ok := v.Interface().(Node); ok && !v.IsZero() {
			span := node.Source()
			if span.Start < outer.Start || span.Start >= span.End || span.End > outer.End {
				t.Fatalf("in %q, %s has the span %v inside %v", text, v.Type(), span, outer)
			}
			outer = span
		}
		for _, field := range v.Fields() {
			checkTree(t, text, field, outer)
		}
	}
}

func TestDepthIsBounded(t *testing.T) {
	shapes := []struct{ before, opener, core, closer, after string }{
		{"SELECT ", "(", "a", ")", " FROM t"},
		{"SELECT ", "[", "a", "]", " FROM t"},
		{"SELECT ", "{1:", "a", "}", " FROM t"},
		{"SELECT ", "f(", "a", ")", " FROM t"},
		{"SELECT ", "cast(", "a", " AS int)", " FROM t"},
		{"SELECT ", "(int)", "a", "", " FROM t"},
		{"SELECT ", "- ", "a", "", " FROM t"},
		{"SELECT ", "", "a", " + a", " FROM t"},
		{"SELECT ", "", "a", " * a", " FROM t"},
		{"SELECT ", "", "a", ".a", " FROM t"},
		{"SELECT ttl(", "", "a", "[1]", ") FROM t"},
		{"UPDATE t SET a = ", "{a:", "1", "}", " WHERE k = 1"},
		{"UPDATE t SET a = ", "cast(", "1", " AS int)", " WHERE k = 1"},
		{"CREATE TYPE t (a ", "list<", "int", ">", ")"},
	}
	for _, s := range shapes {
		nest := func(n int) string {
			return s.before + strings.Repeat(s.opener, n) + s.core + strings.Repeat(s.closer, n) + s.after
		}
		if _, err := Parse(nest(maxDepth - 5)); err != nil {
			t.Errorf("%s: %v", nest(2), err)
		}
		for _, n := range []int{maxDepth + 1, 100_000} {
			if _, err := Parse(nest(n)); err == nil || !strings.Contains(err.Error(), "levels deep") {
				t.Errorf("%s, %d deep: got %v", nest(2), n, err)
			}
		}
	}

	// No chain here is long and no bracket is deep, but their heights add up.
	stacked := "SELECT " + strings.Repeat("(", 30) + "a" + strings.Repeat(strings.Repeat(" + a", 30)+")", 30) + " FROM t"
	if _, err := Parse(stacked); err == nil {
		t.Error("stacked chains were accepted")
	}
	wide := "SELECT [" + strings.Repeat("a + a, ", 10*maxDepth) + "a] FROM t"
	if _, err := Parse(wide); err != nil {
		t.Errorf("a wide, shallow tree: %v", err)
	}
}

func TestMarkersAreBounded(t *testing.T) {
	in := func(n int) string { return "SELECT * FROM t WHERE k IN (?" + strings.Repeat(",?", n-1) + ")" }
	if _, err := Parse(in(maxMarkers)); err != nil {
		t.Error(err)
	}
	_, err := Parse(in(maxMarkers + 1))
	if failure, ok := errors.AsType[*cql.Error](err); !ok || failure.Code != cql.Invalid {
		t.Errorf("got %v, want an Invalid error", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range []string{"select", "write", "schema", "other", "role"} {
		cases, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			f.Fatal(err)
		}
		for line := range strings.Lines(string(cases)) {
			if _, err := Parse(line); err == nil {
				f.Add(line)
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		spans := Split(text)
		checkTree(t, text, reflect.ValueOf(spans), Span{0, len(text)})
		stmt, err := Parse(text)
		if err != nil {
			if failure, ok := errors.AsType[*cql.Error](err); !ok || !strings.HasPrefix(failure.Message, "line ") {
				t.Fatalf("%q gave the error %#v", text, err)
			}
			return
		}
		checkTree(t, text, reflect.ValueOf(stmt), Span{0, len(text)})
		if _, unread := stmt.(*Unsupported); !unread && (len(spans) != 1 || spans[0] != stmt.Source()) {
			t.Fatalf("%q was parsed as %v but split into %v", text, stmt.Source(), spans)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for name, text := range map[string]string{
		"select": "SELECT name, phone FROM hotel.guests WHERE guest_id = 6ab09bec-e68e-48d9-a5f8-97e6fb4c9b47 LIMIT 10",
		"insert": "INSERT INTO hotel.rooms (hotel_id, day, room, rate, note) VALUES ('AZ123', '2027-01-02', 101, 99.5, ?)",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Parse(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestDialectsNeedTheLenientParser(t *testing.T) {
	for _, text := range []string{
		"SELECT * FROM t BYPASS CACHE", "UPDATE t USING TIMEOUT 1s SET a = 1 WHERE k = 1", "SELECT * FROM t WHERE k = %s",
		"CREATE SEARCH INDEX ON t", "USE table", `CREATE TABLE t ("" int)`, "ALTER TABLE t WITH VERTEX LABEL v",
	} {
		if _, err := Parse(text); err == nil {
			t.Errorf("Parse takes %s", text)
		}
		if _, _, err := ParseLenient(text); err != nil {
			t.Errorf("ParseLenient refuses %s: %v", text, err)
		}
	}
}
