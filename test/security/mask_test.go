package security

import (
	"bytes"
	"strings"
	"testing"
)

func TestMasks(t *testing.T) {
	t.Parallel()
	address, admin := start(t, createKeyspace, createAnn(), "GRANT SELECT, MODIFY ON KEYSPACE k TO ann",
		"CREATE TABLE k.t (k int PRIMARY KEY, v text, m map<text, int> MASKED WITH mask_replace({'x': 0}))",
		"INSERT INTO k.t (k, v, m) VALUES (1, 'secret', {'pin': 42})")
	ann := login(t, address, "ann")
	const all = "SELECT * FROM k.t"
	ann.mustSee(all, "[[k:1 m:[x:0] v:secret]]")
	admin.must("ALTER TABLE k.t ALTER v MASKED WITH mask_inner(1, 1)")

	ann.mustSee(all, "[[k:1 m:[x:0] v:s****t]]")
	admin.mustSee(all, "[[k:1 m:[pin:42] v:secret]]")
	ann.mustSee("SELECT JSON v FROM k.t", `[[[json]:{"v": "s****t"}]]`)
	ann.mustSee("SELECT max(v) AS a, m['pin'] AS b, to_json([v]) AS c, ttl(v) AS d FROM k.t GROUP BY k", `[[a:s****t b:0 c:["s****t"] d:0]]`)
	ann.mustSee("INSERT INTO k.t (k) VALUES (1) IF NOT EXISTS", "[[[applied]:false k:1 m:[x:0] v:s****t]]")
	probes := []string{
		"SELECT k FROM k.t WHERE v = 'secret' ALLOW FILTERING", "SELECT k FROM k.t WHERE m CONTAINS 42 ALLOW FILTERING",
		"SELECT writetime(m['pin']) FROM k.t", "UPDATE k.t SET v = 'x' WHERE k = 1 IF v = 'guess'",
	}
	ann.mustBeRefused("SELECT_MASKED", probes...)

	admin.must("GRANT SELECT_MASKED ON k.t TO ann")
	ann.must(probes...)
	ann.mustSee("SELECT v FROM k.t WHERE v = 'secret' ALLOW FILTERING", "[[v:s****t]]")
	ann.mustSee("BEGIN BATCH UPDATE k.t SET v = 'x' WHERE k = 1 IF v = 'guess' APPLY BATCH", "[[[applied]:false k:1 v:s****t]]")
	admin.must("GRANT UNMASK ON KEYSPACE k TO ann")
	ann.mustSee(all, "[[k:1 m:[pin:42] v:secret]]")
	admin.must("REVOKE UNMASK ON KEYSPACE k FROM ann", "ALTER TABLE k.t ALTER m DROP MASKED")
	ann.mustSee(all, "[[k:1 m:[pin:42] v:s****t]]")
}

func TestMaskedKeyStaysOutOfPagingState(t *testing.T) {
	t.Parallel()
	address, admin := start(t, createKeyspace, createAnn(), "GRANT SELECT ON KEYSPACE k TO ann",
		"CREATE TABLE k.t (k text MASKED WITH DEFAULT, c int, PRIMARY KEY (k, c))",
		"INSERT INTO k.t (k, c) VALUES ('secret', 1)", "INSERT INTO k.t (k, c) VALUES ('secret', 2)")
	ann := login(t, address, "ann")
	const all = "SELECT * FROM k.t"
	ann.mustSee(all, "[[c:1 k:****] [c:2 k:****]]")
	ann.mustBeRefused("SELECT_MASKED", all+" WHERE token(k) > 0", all+" WHERE k = 'secret'")
	stateOf := func(s *session) []byte { return s.Query(all).PageSize(1).PageState(nil).Iter().PageState() }
	if !bytes.Contains(stateOf(admin), []byte("secret")) || bytes.Contains(stateOf(ann), []byte("secret")) {
		t.Errorf("only the first should hold the key: %q, %q", stateOf(admin), stateOf(ann))
	}
	if err := ann.Query(all).PageState(stateOf(admin)).Exec(); err == nil || !strings.Contains(err.Error(), "paging state") {
		t.Errorf("a paging state in the clear got %v", err)
	}
}

func TestViewHasItsBasesMasks(t *testing.T) {
	t.Parallel()
	address, admin := start(t, createKeyspace, createAnn(), "CREATE TABLE k.t (k int PRIMARY KEY, v text)", "GRANT SELECT ON k.t TO ann",
		"CREATE MATERIALIZED VIEW k.v AS SELECT * FROM k.t WHERE k IS NOT NULL AND v IS NOT NULL PRIMARY KEY (v, k)",
		"INSERT INTO k.t (k, v) VALUES (1, 'secret')")
	ann := login(t, address, "ann")
	ann.mustSee("SELECT * FROM k.v", "[[k:1 v:secret]]")
	admin.must("ALTER TABLE k.t ALTER v MASKED WITH DEFAULT", "GRANT UNMASK ON k.v TO ann")
	ann.mustSee("SELECT * FROM k.v", "[[k:1 v:****]]")
	ann.mustBeRefused("SELECT_MASKED", "SELECT * FROM k.v WHERE v = 'secret'")
	admin.mustSee("SELECT table_name FROM system_schema.column_masks", "[[table_name:t] [table_name:v]]")
}
