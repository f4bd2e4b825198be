// Package script reads files of CQL statements.
package script

import (
	"cmp"
	"fmt"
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
			text, err := read(name)
			if err != nil {
				return nil, err
			}
			files = append(files, File{Name: name, Text: text})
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
	natural := collate.New(language.Und, collate.Numeric)
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(natural.CompareString(a, b), strings.Compare(a, b)) })
	return names, nil
}

func read(name string) (string, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil || !utf8.Valid(data) || slices.Contains(data, 0) {
		return "", fmt.Errorf("%s is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8", name)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}
