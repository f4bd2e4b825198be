package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/schema"
)

var searchIndex = Rule{
	Name:    "search-index",
	Summary: "A table has a DSE Search (Solr) index.",
	Why:     "Each write reads the row back to index it. Searches run at consistency ONE, and bypass row-level access control.",
	Remedy:  "Index only the columns that are searched, and keep it for text search: a table or SAI serves equality and ranges for less.",
	Levels:  "warning; error with too many vnodes, bytes or documents, or with counter, frozen map or static columns",
	Needs:   []Input{schemaInput | searchInput},
	Thresholds: []Threshold{
		{"vnodes", 8, "the most tokens on a node"},
		{"gigabytes", 250, "the largest index on a node"},
		{"total_gigabytes", 500, "the largest sum of the indexes on a node"},
		{"documents", 1.5e9, "the most documents in an index on a node; the hard limit is about 2 billion"},
	},
	whole: func(p *pass) {
		var merged evidence.Evidence
		for _, index := range slices.Concat(p.Evidence.SearchIndexes, p.Design.SearchIndexes()) {
			if !p.Design.IsEngineOwned(index.Table.Keyspace) {
				merged.AddSearchIndex(index)
			}
		}
		shared := p.searchClusterFaults(merged.SearchIndexes)
		for _, index := range merged.SearchIndexes {
			p.checkSearchIndex(index, shared)
		}
	},
}

// searchClusterFaults returns what makes every search index of the cluster worse.
func (p *pass) searchClusterFaults(indexes []evidence.SearchIndex) (faults []string) {
	var tokens int
	var total float64
	for _, node := range p.Evidence.Nodes {
		tokens = max(tokens, node.Tokens)
	}
	for _, index := range indexes {
		total += float64(index.Bytes)
	}
	if p.exceeds(tokens, "vnodes") {
		faults = append(faults, fmt.Sprintf("Nodes have up to %d vnodes, and each search is split across them.", tokens))
	}
	if total > p.limit("total_gigabytes")*gigabyte {
		faults = append(faults, fmt.Sprintf("A node's search indexes come to %s.", size(total)))
	}
	return faults
}

func (p *pass) checkSearchIndex(index evidence.SearchIndex, shared []string) {
	faults, unsearched := slices.Clone(shared), ""
	if bytes := float64(index.Bytes); bytes > p.limit("gigabytes")*gigabyte {
		faults = append(faults, fmt.Sprintf("It takes %s on a node.", size(bytes)))
	}
	if float64(index.Documents) > p.limit("documents") {
		faults = append(faults, fmt.Sprintf("It has %s documents on a node, and the limit is about 2 billion.", number(index.Documents)))
	}
	f := Finding{Object: objectName(index.Table.Keyspace, index.Table.Name), File: index.File, Line: index.Line}
	if keyspace := p.Design.Catalog.Keyspace(index.Table.Keyspace); keyspace != nil && keyspace.Table(index.Table.Name) != nil {
		table := keyspace.Table(index.Table.Name)
		columns := searchColumns(table, index)
		if unfit := slices.DeleteFunc(slices.Clone(columns), isSearchable); len(unfit) > 0 {
			faults = append(faults, fmt.Sprintf("It cannot index counter, frozen map or static columns: %s.", list(quotedNames(unfit))))
		}
		unsearched, f.Source = p.unsearched(table, columns), p.atTable(table)
		if i := slices.IndexFunc(p.indexesOn(table), isSolr); i >= 0 {
			f.Source = cmp.Or(p.atIndex(table, p.indexesOn(table)[i]), f.Source)
		}
	}
	f.Level = Error.when(len(faults) > 0)
	f.Message = strings.Join(append([]string{"Its DSE Search index makes each write read the row back."}, faults...), " ") + unsearched
	p.report(f)
}

func isSolr(index *schema.Index) bool { return strings.Contains(index.Class, "Solr") }

// searchColumns returns the columns that a search index lists, or else all of them.
func searchColumns(table *schema.Table, index evidence.SearchIndex) []*schema.Column {
	return slices.DeleteFunc(slices.Clone(table.Columns), func(column *schema.Column) bool {
		return column.Name == solrQuery || len(index.Columns) > 0 && !slices.Contains(index.Columns, column.Name)
	})
}

func isSearchable(column *schema.Column) bool {
	return column.Kind != schema.Static && column.Type != cql.Counter && (column.Type.Kind != cql.KindMap || !column.Type.Frozen)
}

// solrQuery is the column that a search restricts.
const solrQuery = "solr_query"

// unsearched returns a sentence that names the columns that no query searches, or nothing where that cannot be told.
func (p *pass) unsearched(table *schema.Table, columns []*schema.Column) string {
	usage := p.usageOf(table)
	if usage.selects == 0 || usage.hidesSearch {
		return ""
	}
	columns = slices.DeleteFunc(columns, func(column *schema.Column) bool { return column.IsKey() || usage.searched[column.Name] })
	if len(columns) == 0 {
		return ""
	}
	return " No query searches " + list(quotedNames(columns)) + "."
}
