package input

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
)

var (
	searchSchemaStart = pattern(`<schema\b`)
	// searchTable finds the table in the command that printed a schema.
	searchTable = pattern(`(?:schema\s+on|get_core_schema)\s+("?\w+"?\."?\w+"?)`)
	coreName    = pattern(`^\w+\.\w+$`)
)

type searchField struct {
	Name    string `xml:"name,attr"`
	Indexed string `xml:"indexed,attr"`
}

// searchSchema reads the XML schema of a DSE Search index.
func (r *reading) searchSchema(text string) error {
	start := searchSchemaStart().FindStringIndex(text)
	if start == nil {
		return errUnrecognised
	}
	// What is above the root is left out: it may be a prompt, or declare an encoding that the text no longer has.
	above := text[:start[0]]
	r.line = 1 + strings.Count(above, "\n")
	var schema struct {
		Name    string        `xml:"name,attr"`
		Grouped []searchField `xml:"fields>field"`
		Fields  []searchField `xml:"field"`
	}
	if err := xml.Unmarshal([]byte(strings.Repeat("\n", r.line-1)+text[start[0]:]), &schema); err != nil {
		return fmt.Errorf("the search index's schema is damaged or cut short: %w", err)
	}
	fields := append(schema.Grouped, schema.Fields...)
	if len(fields) == 0 {
		return errUnrecognised
	}
	index := evidence.SearchIndex{Origin: r.origin()}
	for _, field := range fields {
		// Solr's own fields begin with an underscore.
		if !strings.EqualFold(field.Indexed, "false") && !strings.HasPrefix(field.Name, "_") {
			index.Columns = append(index.Columns, field.Name)
		}
	}
	if command := searchTable().FindStringSubmatch(above); command != nil {
		index.Table, _ = qualifiedName(command[1])
	} else if coreName().MatchString(schema.Name) {
		index.Table, _ = qualifiedName(schema.Name)
	} else {
		index.Table = r.tableOfFile()
	}
	r.addSearchIndex(index)
	return nil
}

func (r *reading) addSearchIndex(index evidence.SearchIndex) {
	r.found = true
	r.facts.Identify(evidence.DSE, "")
	if len(r.facts.SearchIndexes) < maxNodes {
		r.facts.AddSearchIndex(index)
	}
}

func (r *reading) addCore(core string, size int64) {
	if coreName().MatchString(core) {
		name, _ := qualifiedName(core)
		r.addSearchIndex(evidence.SearchIndex{Origin: r.origin(), Table: name, Bytes: size})
	}
}

// coreSizesJSON reads OpsCenter's index_size.json, which maps each search core to its bytes.
func (r *reading) coreSizesJSON(text string) error {
	var sizes map[string]int64
	if err := json.Unmarshal([]byte(text), &sizes); err != nil {
		return fmt.Errorf("the search indexes' sizes cannot be read: %w", err)
	}
	for _, core := range slices.Sorted(maps.Keys(sizes)) {
		r.addCore(core, sizes[core])
	}
	return nil
}

// coreSizesText reads ds-collector's cores-sizes.txt, where du gives each search core's folder in KiB.
func (r *reading) coreSizesText(text string) error {
	for row := range strings.Lines(text) {
		r.line++
		fields := strings.Fields(row)
		if len(fields) != 2 {
			continue
		}
		var size int64
		if err := parseInto(&size, parseSize, fields[0]+"KiB"); err != nil {
			return r.located(err)
		}
		if core := path.Base(fields[1]); core != "solr.data" {
			r.addCore(core, size)
		}
	}
	return nil
}
