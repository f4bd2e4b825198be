package cql_test

import (
	"fmt"
	"regexp"
	"strings"
)

var placeholder = regexp.MustCompile(`#|@|\$key|\$row|\$using`)

func (w *twins) pick(numbers ...int) int { return numbers[w.random.IntN(len(numbers))] }

// oneOf picks a template, and fills in each # with a number, @ with a text, and $key, $row and $using with clauses.
func (w *twins) oneOf(templates ...string) string {
	return placeholder.ReplaceAllStringFunc(templates[w.random.IntN(len(templates))], func(name string) string {
		switch name {
		case "#":
			return fmt.Sprint(w.random.IntN(3))
		case "@":
			return "'" + texts[w.random.IntN(len(texts))] + "'"
		case "$key":
			return w.oneOf("p = # AND q = #")
		case "$row":
			return w.oneOf("$key AND c = # AND d = ") + w.clusteringText()
		}
		// Many timestamps tie or arrive late.
		return fmt.Sprint("USING TIMESTAMP ", w.writes/10+w.random.IntN(6))
	})
}

func (w *twins) clusteringText() string { return "'" + texts[w.pick(0, len(texts)-1)] + "'" }

func (w *twins) changeRows(count int) {
	for range count {
		w.writes++
		ttl := w.oneOf("", "", "", " AND TTL 1000")
		if w.random.IntN(4) == 0 {
			w.write(w.oneOf("DELETE FROM $t $using WHERE $key", "DELETE FROM $t $using WHERE $key AND c > #", "DELETE FROM $t $using WHERE $row",
				"DELETE v FROM $t $using WHERE $row", "DELETE n, tags FROM $t $using WHERE $row", "DELETE m[#] FROM $t $using WHERE $row",
				"DELETE s FROM $t $using WHERE $key"))
			continue
		}
		insert := "INSERT INTO $t (p, q, c, d, s, n, v, tags, m) VALUES (#, #, #, " + w.clusteringText() + ", #, #, @, {@, @}, {0: @, 1: @}) $using" + ttl
		update := "UPDATE $t $using" + ttl + " SET "
		w.write(w.oneOf(insert, insert, insert, update+"v = @ WHERE $row", update+"n = # WHERE $row", update+"s = # WHERE $key",
			update+"tags = tags + {@}, m[#] = @ WHERE $row", update+"tags = tags - {@} WHERE $row"))
	}
}

func (w *twins) query() string {
	choices := [][]string{
		{"c = #", "c > #", "c IN (#, #)", "c >= # AND c < 2"},
		{"d = " + w.clusteringText(), "d > @"},
		{"s = #", "s <= #"},
		{"n = #", "n < #", "n IN (#, #)", "n > 0 AND n <= #"},
		{"v = @", "v IN (@, @, @)", "v >= @"},
		{"tags CONTAINS @", "m CONTAINS @", "m CONTAINS KEY #", "m[#] = @"},
	}
	var relations []string
	for _, i := range w.random.Perm(len(choices))[:w.pick(1, 1, 1, 2, 2, 3)] {
		relations = append(relations, w.oneOf(choices[i]...))
	}
	where := " FROM $t WHERE " + w.oneOf("", "", "", "$key AND ", "q = # AND ", "q > # AND ", "token(p, q) > token(#, #) AND ") + strings.Join(relations, " AND ")
	limit := w.oneOf("", "", "", " LIMIT 3", " PER PARTITION LIMIT 1", " PER PARTITION LIMIT 2 LIMIT 5")
	return w.oneOf("SELECT *"+where+limit, "SELECT *"+where+limit, "SELECT count(*), max(v)"+where, "SELECT p, q, c, count(*)"+where+" GROUP BY p, q, c"+limit)
}
