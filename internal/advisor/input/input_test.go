package input

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"golang.org/x/text/encoding/unicode"
)

type testFile struct{ name, text string }

// testFiles splits a case into files, each below a line "== NAME". A "^" stands for a blank line or shields a rule
// of dashes, and "<cut>" ends a file without a line end.
func testFiles(input string) (files []testFile) {
	for text := range strings.Lines(input + "\n") {
		if name, found := strings.CutPrefix(text, "== "); found {
			files = append(files, testFile{name: strings.TrimSpace(name)})
			continue
		}
		files[len(files)-1].text += strings.TrimSuffix(strings.TrimPrefix(text, "^"), "<cut>\n")
	}
	return files
}

// readFiles saves files and reads them: one by one, or the folder that holds them.
func readFiles(t *testing.T, files []testFile, asFolder, withLines bool) string {
	t.Helper()
	root := t.TempDir()
	var paths []string
	for _, file := range files {
		path := filepath.Join(root, "in", file.name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(file.text), 0o644); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	if asFolder {
		paths = []string{filepath.Join(root, "in")}
	}
	var in Inputs
	out := ""
	if err := Read(paths, nil, &in); err != nil {
		out = "error " + err.Error()
	} else {
		out = dump(&in, withLines)
	}
	return strings.NewReplacer(root+"/in/", "", root+"/", "", expectedKinds, "...").Replace(out)
}

// savings are ways in which people save a file, none of which may change the result.
var savings = map[string]func(string) string{
	"BOM":  func(text string) string { return "\uFEFF" + text },
	"CRLF": func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
	"UTF-16": func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	},
	"blank lines":     func(text string) string { return strings.ReplaceAll(text, "\n", "\n\n") },
	"colours":         func(text string) string { return strings.ReplaceAll(text, "Keyspace", "\x1b[1mKeyspace\x1b[0m") },
	"CR":              func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
	"no-break spaces": func(text string) string { return strings.ReplaceAll(text, "n Size", "n\u00a0Size") },
	"prompt":          func(text string) string { return "me@db1:~$ ./collect /var/lib/*/data\n" + text },
}

func TestRead(t *testing.T) {
	datadriven.Walk(t, "testdata/cases", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			files, asFolder := testFiles(d.Input), d.Cmd == "folder"
			result := readFiles(t, files, asFolder, true)
			if asFolder || strings.HasPrefix(result, "error ") || strings.Contains(result, "problem ") {
				return result
			}
			want := readFiles(t, files, false, false)
			for name, save := range savings {
				var saved []testFile
				for _, file := range files {
					saved = append(saved, testFile{file.name, save(file.text)})
				}
				if got := readFiles(t, saved, false, false); got != want {
					t.Errorf("%s: with %s:\n%s\nwant:\n%s", d.Pos, name, got, want)
				}
			}
			return result
		})
	})
}

func TestMissingFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "none.cql")
	if err := Read([]string{path}, nil, new(Inputs)); err == nil || err.Error() != path+": no such file or directory" {
		t.Errorf("got %v", err)
	}
}

func TestLongLinesKeepTheirNumbers(t *testing.T) {
	const warning = "WARN Writing large partition shop/carts:7 (1024 bytes)"
	log := warning + " to " + strings.Repeat("x", 5*maxLine) + "\n" + strings.Replace(warning, ":7", ":8", 1) + "\n"
	var in Inputs
	if err := Read([]string{"-"}, strings.NewReader(log), &in); err != nil {
		t.Fatal(err)
	}
	const want = `table shop.carts
  key "7" bytes=1024 rows=0 cells=0 tombstones=0 @1
  key "8" bytes=1024 rows=0 cells=0 tombstones=0 @2
`
	if got := dump(&in, true); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func FuzzRead(f *testing.F) {
	cases, _ := filepath.Glob("testdata/cases/*")
	for _, path := range cases {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for _, file := range strings.Split(string(text), "\n== ")[1:] {
			_, file, _ = strings.Cut(file, "\n")
			file, _, _ = strings.Cut(file, "\n----\n")
			f.Add([]byte(file))
		}
	}
	f.Add([]byte(tarOf(testFile{"shop/carts/nb-1-big-Statistics.db", statisticsOf(true, 1, 2, 3)})))
	f.Add([]byte(zipOf(testFile{"a.cql", "USE a;"})))
	f.Fuzz(func(t *testing.T, data []byte) {
		var in Inputs
		if err := read([]string{"-"}, bytes.NewReader(data), &in, limits{1 << 20, 100, 1 << 20}); err != nil {
			if !strings.HasPrefix(err.Error(), "stdin") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return
		}
		for name, table := range in.Evidence.Tables {
			for _, stats := range table.Stats {
				if text := dumpStats(stats); strings.Contains(text, "NaN") || strings.Contains(text, "Inf") {
					t.Errorf("%v has%s", name, text)
				}
			}
		}
		in.Evidence.Redact()
	})
}
