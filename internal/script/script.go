// Package script reads files of CQL statements.
package script

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/collate"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"
)

// File is a script's text, in UTF-8 with LF line ends.
type File struct{ Name, Text string }

// Load reads files, and the *.cql files directly inside folders. A folder's come in natural order, 2 before 10.
func Load(paths []string) (files []File, err error) {
	for _, path := range paths {
		names, err := list(path)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			file, err := read(name)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	return files, nil
}

func list(path string) (names []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.EqualFold(filepath.Ext(name), ".cql") && !strings.HasPrefix(name, ".") {
			names = append(names, filepath.Join(path, name))
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("folder %s holds no .cql file", path)
	}
	slices.SortFunc(names, NaturalOrder())
	return names, nil
}

// NaturalOrder returns a comparison of names that puts 2 before 10. It is not safe for concurrent use.
func NaturalOrder() func(a, b string) int {
	natural := collate.New(language.Und, collate.Numeric)
	return func(a, b string) int { return cmp.Or(natural.CompareString(a, b), strings.Compare(a, b)) }
}

func read(name string) (File, error) {
	file, err := os.Open(name)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(Decode(file))
	if err != nil {
		return File{}, err
	}
	script, err := New(name, data)
	if err != nil {
		return File{}, fmt.Errorf("%s is %w", name, err)
	}
	return script, nil
}

// Decode drops a byte order mark, and turns the UTF-16 that one announces into UTF-8.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder()))
}

// ErrEncoding is the error for a file that is not text in an encoding that we read.
var ErrEncoding = errors.New("neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8")

// New makes a script of text that has been through Decode.
func New(name string, text []byte) (File, error) {
	if !utf8.Valid(text) || slices.Contains(text, 0) {
		return File{}, ErrEncoding
	}
	return File{Name: name, Text: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))}, nil
}
