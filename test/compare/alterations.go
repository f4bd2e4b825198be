package main

import (
	"fmt"
	"slices"

	"github.com/sibyldb/sibyl/test/internal/client"
)

// tableOptions holds valid and invalid settings. None changes what a query returns.
var tableOptions = []string{
	"comment = 'it''s'", "gc_grace_seconds = 100000000", "gc_grace_seconds = -1", "bloom_filter_fp_chance = 0.5", "bloom_filter_fp_chance = 2",
	"crc_check_chance = 0.25", "min_index_interval = 64", "max_index_interval = 1", "memtable_flush_period_in_ms = 3600000",
	"speculative_retry = '95p'", "speculative_retry = 'MAX(99p,50ms)'", "speculative_retry = 'often'", "additional_write_policy = 'NEVER'",
	"read_repair = 'NONE'", "read_repair = 'ASYNC'", "caching = {'keys': 'NONE'}", "caching = {'rows': 'ALL'}", "incremental_backups = false",
	"allow_auto_snapshot = false", "compression = {'class': 'ZstdCompressor', 'chunk_length_in_kb': 4}", "compression = {'enabled': false}",
	"compression = {'class': 'LZ4Compressor', 'chunk_length_in_kb': 3}", "compaction = {'class': 'LeveledCompactionStrategy'}",
	"compaction = {'class': 'TimeWindowCompactionStrategy', 'compaction_window_unit': 'HOURS'}", "compaction = {'min_threshold': 2}", "speed = 1",
}

// alteration returns a change to the schema, with whatever must follow it.
func (g *generator) alteration() []statement {
	texts := []string{"ALTER TABLE t WITH " + pick(g, tableOptions)}
	switch c := pick(g, g.cells()); {
	case g.chance(10):
		texts = []string{"TRUNCATE t"}
	case g.chance(30) && !g.compact:
		added := g.newColumns(fmt.Sprint("a", len(g.regular)), 1, g.cellType)[0]
		g.regular = append(slices.Clone(g.regular), added)
		texts = []string{"ALTER TABLE t ADD " + added.definition()}
	case g.chance(60) && g.style != counting && len(g.indexes)+len(g.views) == 0:
		texts = []string{"ALTER TABLE t DROP " + c.name + clause("USING", g.timestamp()), "ALTER TABLE t ADD " + c.definition()}
		if slices.Contains(each(g.static, columnName), c.name) {
			texts[1] += " STATIC"
		}
	}
	return plain(texts)
}

func plain(texts []string) (statements []statement) {
	for _, text := range texts {
		statements = append(statements, statement{Request: client.Request{Text: text}})
	}
	return statements
}

// description returns a DESCRIBE. That of a global index is left out, since Sibyl adds a comment.
func (g *generator) description() string {
	return "DESCRIBE " + g.oneOf("TABLE t", "t", "KEYSPACE", "ONLY KEYSPACE", "TABLES", "TYPES", "TYPE u0", "MATERIALIZED VIEW m0", "m1")
}
