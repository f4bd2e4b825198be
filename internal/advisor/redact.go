package advisor

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/sibyldb/sibyl/internal/advisor/design"
	"github.com/sibyldb/sibyl/internal/advisor/input"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/script"
)

// hideHosts redacts the evidence, and the hosts in the names of the other inputs.
func hideHosts(inputs *input.Inputs, model *Model) {
	for node := range inputs.NodeSchemas {
		inputs.Evidence.Hosts = append(inputs.Evidence.Hosts, node)
	}
	hideKnown := inputs.Evidence.Redact()
	address := regexp.MustCompile(`://[^/\s]+`)
	hide := func(text string) string { return hideKnown(address.ReplaceAllString(text, "://cluster")) }

	for i := range inputs.Scripts {
		inputs.Scripts[i].Name = hide(inputs.Scripts[i].Name)
	}
	schemas := make(map[string]script.File, len(inputs.NodeSchemas))
	for node, file := range inputs.NodeSchemas {
		schemas[hide(node)] = script.File{Name: hide(file.Name), Text: file.Text}
	}
	inputs.NodeSchemas = schemas
	for _, texts := range [][]string{model.Inputs, model.Problems} {
		for i := range texts {
			texts[i] = hide(texts[i])
		}
	}
}

// hideValues masks the constants of queries, any of which may be a partition key. It runs after
// they are bound and keeps every offset, so the rules find the same but quote only the masks.
func hideValues(d *design.Design) {
	files := map[*script.File]bool{}
	for i := range d.Queries {
		query := &d.Queries[i]
		query.Unserved = withoutValues(query.Unserved, query.Source)
		files[query.File] = true
	}
	for _, refusals := range [][]design.Refusal{d.Refused, d.Unresolved} {
		for i := range refusals {
			refusals[i].Err = withoutValues(refusals[i].Err, refusals[i].Source)
			files[refusals[i].File] = true
		}
	}
	delete(files, nil)
	for file := range files {
		file.Text = maskScript(file.Text)
	}
}

// tokens matches comments, names, and (as its only group) constants. It reads broken statements too.
var tokens = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)(?:--|//)[^\n]*|/\*.*?\*/|\b(?:limit|ttl)\s+\d+|` +
		`('(?:[^']|'')*'?|\$\$.*?\$\$|=\s*"[^"]*"|[0-9a-f]{8}-[0-9a-f-]+|\d[\w.]*)|"[^"]*"|\w+`)
})

func isDefinition(statement string) bool {
	first := strings.ToLower(tokens().FindString(statement))
	return first == "create" || first == "alter" || first == "drop"
}

func maskScript(text string) string {
	masked := []byte(text)
	statements := syntax.Split(text)
	for i, span := range statements {
		if isDefinition(text[span.Start:span.End]) {
			continue
		}
		// A comment after the semicolon is shown with the line, so it is masked too.
		end := len(text)
		if i+1 < len(statements) {
			end = statements[i+1].Start
		}
		tail, _, _ := strings.Cut(text[span.End:end], "\n")
		maskStatement(masked[span.Start : span.End+len(tail)])
	}
	return string(masked)
}

func maskStatement(text []byte) {
	for _, match := range tokens().FindAllSubmatchIndex(text, -1) {
		token := text[match[0]:match[1]]
		isComment := token[0] == '-' || token[0] == '/'
		for i, c := range token {
			switch {
			case c == '\n':
			case isComment:
				token[i] = ' '
			case match[2] < 0, c == '=' && i == 0:
			case c != '\'' || i > 0 && i < len(token)-1:
				token[i] = '*'
			}
		}
	}
}

// withoutValues masks the constants of a statement where its error quotes them.
func withoutValues(err error, source design.Source) error {
	if err == nil || source.File == nil {
		return err
	}
	// The source of a refusal may be only the word at fault, so the rest of its line counts too.
	text := source.File.Text
	rest, _, _ := strings.Cut(text[source.End:], "\n")
	statement := text[source.Start : source.End+len(rest)]
	if isDefinition(statement) {
		return err
	}
	message := err.Error()
	// A syntax error quotes only the start of a long constant.
	if before, quoted, ok := strings.Cut(message, "'"); ok && strings.Contains(quoted, "...'") {
		message = before + "'***" + quoted[strings.LastIndex(quoted, "...'"):]
	}
	for _, match := range tokens().FindAllStringSubmatch(statement, -1) {
		value := strings.Trim(match[1], `'$=" `)
		message = maskWord(maskWord(message, value), strings.ReplaceAll(value, "''", "'"))
	}
	if message == err.Error() {
		return err
	}
	return errors.New(message)
}

// maskWord masks a value wherever it is not just part of a longer word.
func maskWord(text, value string) string {
	if value == "" || !strings.Contains(text, value) {
		return text
	}
	word := regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(strings.ToValidUTF8(value, "")) + `($|\W)`)
	return word.ReplaceAllString(text, "$1***$2")
}
