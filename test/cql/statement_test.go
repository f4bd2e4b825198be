package cql_test

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/test/internal/client"
)

// statement is one statement of a case.
type statement struct {
	text   string
	values []string
	phrase string
}

// statementEnd finds statements without the parser under test, since some are malformed on purpose.
var statementEnd = regexp.MustCompile(`(?m);(?: +<- (.+?))?(?: +-- (.+))?$`)

func parseStatements(input string) ([]statement, error) {
	var statements []statement
	for input != "" {
		end := statementEnd.FindStringSubmatchIndex(input)
		if end == nil {
			return nil, fmt.Errorf("no semicolon ends %q", input)
		}
		s := statement{text: strings.TrimSpace(input[:end[0]])}
		if end[2] >= 0 {
			s.values = strings.Split(input[end[2]:end[3]], " | ")
		}
		if end[4] >= 0 {
			s.phrase = input[end[4]:end[5]]
		}
		statements = append(statements, s)
		input = input[end[1]:]
	}
	return statements, nil
}

func (s statement) isSelect() bool { return strings.HasPrefix(s.text, "SELECT") }

// request prepares the statement only if it has values.
func (s statement) request() client.Request {
	if s.values == nil {
		return client.Request{Text: s.text}
	}
	return client.Request{Text: s.text, Prepare: true, Bind: s.bind}
}

func (s statement) bind(markers []cql.Column) ([][]byte, error) {
	if len(markers) != len(s.values) {
		return nil, fmt.Errorf("%d values for %d markers", len(s.values), len(markers))
	}
	values := make([][]byte, len(markers))
	for i, marker := range markers {
		var err error
		if values[i], err = parseValue(marker.Type, s.values[i]); err != nil {
			return nil, fmt.Errorf("value for %s: %w", marker.Name, err)
		}
	}
	return values, nil
}

func parseValue(t *cql.Type, text string) ([]byte, error) {
	if text == "unset" {
		return cql.Unset, nil
	}
	if digits, ok := strings.CutPrefix(text, "0x"); ok {
		return hex.AppendDecode([]byte{}, []byte(digits))
	}
	return t.ParseJSON([]byte(text))
}
