package input

import (
	"fmt"
	"iter"
	"strings"

	"go.yaml.in/yaml/v3"
)

// documentStart matches the first line of the JSON or YAML, below any prompt.
var documentStart = pattern(`(?m)^[ \t]*\{|^'?[\w.]+'?:(?: \d+)?[ \t]*$`)

// structuredStats reads tablestats -F json and -F yaml. One parser serves, since JSON is YAML too.
func (r *reading) structuredStats(text string) error {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "```", "").Replace(plain(text))
	start := documentStart().FindStringIndex(text)
	if start == nil {
		return errUnrecognised
	}
	above, text := text[:start[0]], text[start[0]:]
	isJSON := strings.HasPrefix(strings.TrimSpace(text), "{")
	if end := strings.LastIndexByte(text, '}'); isJSON && end >= 0 {
		// The YAML parser lacks JSON's escape for a slash.
		text = strings.NewReplacer(`\\`, `\\`, `\/`, `/`).Replace(text[:end+1])
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(strings.Repeat("\n", strings.Count(above, "\n"))+text), &document); err != nil {
		return fmt.Errorf("the table statistics are damaged or cut short: %s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if len(document.Content) == 0 {
		return errUnrecognised
	}
	for key, value := range entries(document.Content[0]) {
		if err := r.structuredKeyspace(key, value); err != nil {
			return r.located(err)
		}
	}
	// YAML has no closing bracket, but nodetool ends it with a keyspace's figures or the total, never within a table.
	if last := text[strings.LastIndexByte(strings.TrimSpace(text), '\n')+1:]; !isJSON && strings.HasPrefix(last, "    ") {
		return errCutShort
	}
	return nil
}

// structuredKeyspace reads an entry of the top level, which in sorted output is a table.
func (r *reading) structuredKeyspace(name, keyspace *yaml.Node) error {
	if strings.Contains(name.Value, ".") {
		return r.structuredTable("", name, keyspace)
	}
	for key, tables := range entries(keyspace) {
		if !strings.EqualFold(key.Value, "tables") {
			continue
		}
		for table, figures := range entries(tables) {
			if err := r.structuredTable(name.Value, table, figures); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reading) structuredTable(keyspace string, name, figures *yaml.Node) error {
	r.line = name.Line
	block := r.newStatsBlock(keyspace, name.Value)
	for key, value := range entries(figures) {
		r.line = key.Line
		label := letters(key.Value)
		if err := block.set(label, value.Value); err != nil {
			return err
		}
		if !strings.HasPrefix(label, "top") {
			continue
		}
		for partition, figure := range entries(value) {
			if err := r.addTop(block.name, label, partition.Value, figure.Value); err != nil {
				return err
			}
		}
	}
	if block.figures == 0 {
		return nil
	}
	return r.addStats(block.name, block.stats)
}

// entries yields a mapping's keys and values, and nothing for any other node.
func entries(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
			if !yield(node.Content[i], node.Content[i+1]) {
				return
			}
		}
	}
}
