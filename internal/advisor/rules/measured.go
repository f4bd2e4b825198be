package rules

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/schema"
)

// measured is what is known of the data in one table, view or index.
type measured struct {
	evidence.Table
	name evidence.TableName
	// table is the table or view, and index the index. Both are nil where the schema lacks it.
	table   *schema.Table
	index   *schema.Index
	isIndex bool
	// estimate is nil unless the settings give its rows.
	estimate *Estimate
}

// figure is one measurement, with where it was read. Its value is 0 if there is none.
type figure struct {
	evidence.Origin
	value float64
}

func (f figure) max(other figure) figure {
	if other.value > f.value {
		return other
	}
	return f
}

func (p *pass) gatherMeasured() {
	p.measuredByName = map[evidence.TableName]*measured{}
	for name, table := range p.Evidence.Tables {
		p.have |= inputsOf(table)
		if !p.Design.IsEngineOwned(name.Keyspace) {
			p.addMeasured(name, table)
		}
	}
	p.gatherEstimates()
	p.measured = slices.SortedFunc(maps.Values(p.measuredByName), func(a, b *measured) int { return compareNames(a.name, b.name) })
}

func compareNames(a, b evidence.TableName) int {
	return cmp.Or(cmp.Compare(a.Keyspace, b.Keyspace), cmp.Compare(a.Name, b.Name))
}

func (p *pass) addMeasured(name evidence.TableName, table *evidence.Table) *measured {
	m := &measured{Table: *table, name: name}
	m.isIndex = slices.ContainsFunc(table.Stats, func(stats *evidence.Stats) bool { return stats.IsIndex })
	if keyspace := p.Design.Catalog.Keyspace(name.Keyspace); keyspace != nil {
		if m.table = tableOrView(keyspace, name.Name); m.table == nil || m.isIndex {
			m.table, m.index = nil, keyspace.Index(name.Name)
			m.isIndex = m.isIndex || m.index != nil
		}
	}
	p.measuredByName[name] = m
	return m
}

func tableOrView(keyspace *schema.Keyspace, name string) *schema.Table {
	if view := keyspace.View(name); view != nil {
		return view.Table
	}
	return keyspace.Table(name)
}

// unmeasured stands for a table of which nothing is known.
var unmeasured measured

func (p *pass) measuredOf(table *schema.Table) *measured {
	return cmp.Or(p.measuredByName[evidence.TableName{Keyspace: table.Keyspace, Name: table.Name}], &unmeasured)
}

// sampleOf returns what a sample showed of a column, which is all zero if there was none.
func (p *pass) sampleOf(table *schema.Table, column string) evidence.Sample {
	if sample := p.measuredOf(table).Columns[column]; sample != nil {
		return *sample
	}
	return evidence.Sample{}
}

// highest returns a metric on the node where it is highest.
func (m *measured) highest(metric evidence.Metric) (highest figure) {
	for _, stats := range m.Stats {
		highest = highest.max(figure{stats.Origin, stats.Metrics[metric]})
	}
	return highest
}

// highestWhere returns the highest of a ratio among the nodes whose amount is at least a floor, and that node's amount.
func (m *measured) highestWhere(ratio, amount evidence.Metric, floor float64) (highest figure, itsAmount float64) {
	for _, stats := range m.Stats {
		if stats.Metrics[amount] >= floor && stats.Metrics[ratio] > highest.value {
			highest, itsAmount = figure{stats.Origin, stats.Metrics[ratio]}, stats.Metrics[amount]
		}
	}
	return highest, itsAmount
}

// total returns a metric's sum over the nodes that report it.
func (m *measured) total(metric evidence.Metric) (sum float64, nodes int) {
	for _, stats := range m.Stats {
		if value, ok := stats.Metrics[metric]; ok {
			sum, nodes = sum+value, nodes+1
		}
	}
	return sum, nodes
}

// idleNodes returns how many nodes report that none of the given requests were made, or 0 if any was.
func (m *measured) idleNodes(requests ...evidence.Metric) int {
	idle := len(m.Stats)
	for _, metric := range requests {
		sum, nodes := m.total(metric)
		if idle = min(idle, nodes); sum > 0 {
			return 0
		}
	}
	return idle
}

// worst returns the highest value in any node's histogram, or of any named partition.
func (m *measured) worst(histogram func(*evidence.Stats) evidence.Histogram, of func(evidence.Partition) int64) (worst figure) {
	for _, stats := range m.Stats {
		for _, value := range histogram(stats) {
			worst = worst.max(figure{stats.Origin, value})
		}
	}
	for _, partition := range m.Partitions {
		worst = worst.max(figure{partition.Origin, float64(of(partition))})
	}
	return worst
}

// reportMeasured reports a finding about m. It points at an option in the schema, or else at the measurement.
func (p *pass) reportMeasured(m *measured, option string, origin evidence.Origin, f Finding) {
	f.Object, f.File, f.Line = objectName(m.name.Keyspace, m.name.Name), origin.File, origin.Line
	if m.table != nil || m.index != nil {
		f.Source = p.Design.WhereOption(m.name.Keyspace, m.name.Name, option)
	}
	p.report(f)
}
