package process

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

const createKeyspace = "CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};\n"

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// expect checks the one text value that a query returns.
func (n *node) expect(query, want string) {
	n.t.Helper()
	session := n.connect()
	defer session.Close()
	var got string
	if err := session.Query(query).Scan(&got); err != nil || got != want {
		n.t.Errorf("%s gave %q, %v; want %q", query, got, err, want)
	}
}

func TestSIGTERMEndsANodeThatHasClients(t *testing.T) {
	n := start(t, "--in-memory")
	if n.addr.Addr().String() != "127.0.0.1" || n.addr.Port() == 0 {
		t.Errorf("the node is on %v", n.addr)
	}
	n.connect()
	n.stop()
	if files, err := os.ReadDir(n.cmd.Dir); err != nil || len(files) > 0 {
		t.Errorf("--in-memory left %v, %v", files, err)
	}
}

func TestAFolderServesOneProcess(t *testing.T) {
	data := t.TempDir()
	n := start(t, "--data", data)
	run(t, 1, "in use by another Sibyl server", "serve", "--port", "0", "--data", data)
	n.expect("SELECT cluster_name FROM system.local", "Test Cluster")
}

func TestOnlyLoopbackWithoutInsecure(t *testing.T) {
	// Clients are taken on loopback, so nothing else would be bound even if the check failed.
	run(t, 1, "add --insecure", "serve", "--port", "0", "--in-memory", "--listen", "192.0.2.1", "--rpc-address", "127.0.0.1")
}

func TestInitRunsOnlyNewStatementsOnRestart(t *testing.T) {
	const query = "SELECT toJson(l) FROM k.t"
	data, scripts := t.TempDir(), t.TempDir()
	writeFile(t, scripts, "2.cql", createKeyspace+"CREATE TABLE k.t (id int PRIMARY KEY, l list<int>); INSERT INTO k.t (id, l) VALUES (0, [1]);")
	n := start(t, "--data", data, "--init", scripts)
	must(t, n.connect().Query("UPDATE k.t SET l = l + [2] WHERE id = 0").Exec())
	n.stop()

	const good = "USE k;\nUPDATE t SET l = l + [3] WHERE id = 0;\n"
	writeFile(t, scripts, "10.cql", good+"UPDATE absent SET l = l + [4] WHERE id = 0;")
	run(t, 1, "10.cql: the statement at line 3 failed", "serve", "--port", "0", "--data", data, "--init", scripts)
	writeFile(t, scripts, "10.cql", good+"UPDATE t SET l = l + [4] WHERE id = 0;")
	start(t, "--data", data, "--init", scripts).expect(query, "[1, 2, 3, 4]")
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	dir := t.TempDir()
	first := writeFile(t, dir, "first.cql", createKeyspace)
	second := writeFile(t, dir, "second.cql", "CREATE TABLE k.t (id int PRIMARY KEY)")
	t.Setenv("SIBYL_CONFIG", writeFile(t, dir, "sibyl.yaml", fmt.Sprintf(
		"cluster_name: file\ndc: file\nrack: file\nlisten_address: 127.0.0.1\nin_memory: true\ninit: [%q, %q]\n", first, second)))
	t.Setenv("SIBYL_DC", "variable")
	t.Setenv("SIBYL_RACK", "variable")
	n := start(t, "--rack", "flag")
	n.expect("SELECT toJson([cluster_name, data_center, rack]) FROM system.local", `["file", "variable", "flag"]`)
	n.expect("SELECT table_name FROM system_schema.tables WHERE keyspace_name = 'k'", "t")
}

func TestSettingsAreTakenAsTyped(t *testing.T) {
	start(t, "--in-memory", "--config", writeFile(t, t.TempDir(), "sibyl.yaml", "cluster_name: 2024-01-01\ndc: 1.10\nrack: 010\ninit: []\nmemory:\n")).
		expect("SELECT toJson([cluster_name, data_center, rack]) FROM system.local", `["2024-01-01", "1.10", "010"]`)
}

func TestBadSettingsAreNamed(t *testing.T) {
	serve := func(phrase string, flags ...string) {
		t.Helper()
		run(t, 1, phrase, append([]string{"serve", "--port", "0"}, flags...)...)
	}
	config := func(text string) string { return writeFile(t, t.TempDir(), "sibyl.yaml", text) }
	serve("no setting named colour", "--config", config("colour: red"))
	serve("in-memory", "--config", config("in_memory: perhaps"))
	serve("line 1: rack takes a single value", "--config", config("rack: [a, b]"))
	serve("are the same setting", "--config", config("port: 0\nnative_transport_port: 0"))
	serve("absent.yaml", "--config", "absent.yaml")
	serve("--memory lots is not a size", "--memory", "lots")
	serve("choose either", "--in-memory", "--data", t.TempDir())
	t.Setenv("SIBYL_IN_MEMORY", "perhaps")
	serve("SIBYL_IN_MEMORY")
}

func TestNodetool(t *testing.T) {
	data := t.TempDir()
	n := start(t, "--data", data, "--init", writeFile(t, t.TempDir(), "schema.cql",
		createKeyspace+"CREATE TABLE k.t (id int PRIMARY KEY, v text); INSERT INTO k.t (id, v) VALUES (0, 'kept');"))
	nodetool := func(status int, phrase string, args ...string) {
		t.Helper()
		run(t, status, phrase, slices.Concat([]string{"nodetool", "-h", n.addr.Addr().String(), "-p", fmt.Sprint(n.addr.Port())}, args)...)
	}
	nodetool(0, "", "flush")
	if tables, err := filepath.Glob(filepath.Join(data, "store", "*.sst")); err != nil || len(tables) == 0 {
		t.Errorf("flush left the SSTables %v, %v", tables, err)
	}
	nodetool(0, "", "compact", "k", "t")
	nodetool(0, "", "compact", "system")
	nodetool(1, "Keyspace [absent] does not exist", "flush", "absent")
	nodetool(1, "absent", "compact", "k", "absent")
	nodetool(1, "does not support nodetool frobnicate", "frobnicate")
	n.expect("SELECT v FROM k.t", "kept")
	n.stop()
	nodetool(1, "cannot reach a node's CQL port", "flush")
}
