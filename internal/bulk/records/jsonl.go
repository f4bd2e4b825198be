package records

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sibyldb/sibyl/internal/bulk/form"
)

type jsonReader struct {
	lines   *Lines
	cells   []Cell
	started bool
}

// NewJSON reads an object from each line.
func NewJSON(lines *Lines) Reader { return &jsonReader{lines: lines} }

func (r *jsonReader) Read() (Record, error) {
	for {
		line, err := r.lines.Next()
		if err != nil {
			return Record{}, err
		}
		text := strings.TrimSpace(line)
		if text == "" {
			continue
		}
		if !r.started {
			if err := checkJSONLines(text); err != nil {
				return Record{}, err
			}
			r.started = true
		}
		fault := r.cut(text)
		return Record{Line: r.lines.number, Source: line, Cells: r.cells, Fault: fault}, nil
	}
}

func checkJSONLines(first string) error {
	switch err := checkText(first); {
	case err != nil:
		return err
	case first[0] == '[':
		return errors.New("this is a JSON array, and not one object a line; pipe it through jq -c '.[]'")
	case first == "{":
		return errors.New("its objects span several lines; pipe it through jq -c .")
	}
	return nil
}

func (r *jsonReader) cut(text string) error {
	r.cells = r.cells[:0]
	if !json.Valid([]byte(text)) {
		return fmt.Errorf("the line is not JSON: %w", json.Unmarshal([]byte(text), new(any)))
	}
	if text[0] != '{' {
		return errors.New("the line is not a JSON object")
	}
	for key, value := range form.Pairs(text) {
		name, err := form.Unquote(key)
		if err != nil {
			return err
		}
		r.cells = append(r.cells, Cell{Name: name, Text: value})
	}
	return nil
}
