package input

import (
	"fmt"
	"strings"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
)

var (
	countCommand  = pattern(`(?:dsbulk|sibyl)\S* count\s`)
	countKeyspace = pattern(`\s(?:-k|--(?:dsbulk\.)?schema\.keyspace)[ =]+['"\\]*(\w+)`)
	countTable    = pattern(`\s(?:-t|--(?:dsbulk\.)?schema\.table)[ =]+['"\\]*(\w+)`)
	// countRow matches what is counted, its rows, and their percentage of all.
	countRow = pattern(`^(.+?)\s+(\d+)\s+\d{1,3}[.,]\d\d$`)
	// countPlace matches a host or a token range, which have rows of the same form as partitions.
	countPlace = pattern(`^\S*/[\da-f.:\[\]]+:\d+$|^[\d.]+:\d+$|^(?:\w+\()?-?\d+\)?\s+(?:\w+\()?-?\d+\)?$`)
	countName  = pattern(`count|dsbulk`)
)

func startsCount(l line) bool {
	return strings.HasPrefix(l.lower, "operation ") && strings.Contains(l.lower, "count_") ||
		hasAnyPrefix(l.lower, "total rows:", "total rows per ") ||
		strings.Contains(l.lower, " count ") && countCommand().MatchString(l.text)
}

// startsBareCount recognises dsbulk's standard output alone. So plain a form counts only at the top of a file that is meant for us.
func (r *reading) startsBareCount(l line) bool {
	const maxLinesAbove = 5
	return r.line <= maxLinesAbove && (!r.contained || countName().MatchString(r.base())) && countRow().MatchString(l.text)
}

// countParser reads dsbulk count. Only the command, if it was saved too, names the table.
type countParser struct {
	r    *reading
	name evidence.TableName
	// section is the last heading. There are none if only one mode was asked for.
	section              string
	hasOutput, hasCounts bool
}

func (p *countParser) read(l line) error {
	switch row := countRow().FindStringSubmatch(l.text); {
	case strings.HasPrefix(l.lower, "total rows"):
		p.section, p.hasOutput = l.lower, true
	case strings.HasPrefix(l.lower, "operation count_"):
		return p.outcome(l)
	case countCommand().MatchString(l.text):
		p.name, p.section = evidence.TableName{}, ""
		if keyspace, table := countKeyspace().FindStringSubmatch(l.text), countTable().FindStringSubmatch(l.text); keyspace != nil && table != nil {
			p.name, _ = tableName(keyspace[1], table[1])
		}
	case row == nil || strings.Contains(l.text, " | "):
		if p.hasCounts && p.r.unterminated && !strings.ContainsAny(l.text, "$#>") {
			return errCutShort
		}
	case strings.Contains(p.section, "partition"), p.section == "" && !countPlace().MatchString(row[1]):
		return p.partition(row[1], row[2])
	default:
		p.hasOutput = true
	}
	return nil
}

func (p *countParser) outcome(l line) error {
	switch {
	case strings.Contains(l.lower, " failed"), strings.Contains(l.lower, " aborted"), strings.Contains(l.lower, " interrupted"):
		return fmt.Errorf("the count did not finish: %q", excerpt(l.text))
	case strings.Contains(l.lower, "completed with"):
		p.r.note("the count had errors, so its figures may be too low")
	}
	p.hasOutput = true
	return nil
}

func (p *countParser) partition(key, rows string) error {
	if p.name.Name == "" {
		p.name = p.r.tableOfFile()
	}
	partition := evidence.Partition{Key: key}
	err := parseInto(&partition.Rows, parseCount, rows)
	p.r.addPartition(p.name, partition)
	p.hasCounts = true
	return err
}

func (p *countParser) end() error {
	if p.hasOutput && !p.hasCounts {
		p.r.found = true
		p.r.note("the count lists no partitions; run dsbulk count with --stats.modes partitions")
	}
	return nil
}
