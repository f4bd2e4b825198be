package format

import (
	"archive/zip"
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl"
)

var write = flag.String("write", "", "make this `archive` from the present code")

const (
	password = "stored"
	// answerMark begins the lines of a transcript that are not statements.
	answerMark = "> "
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a node on the data in dir. Its clock stands still, so that TTLs read the same.
func start(t *testing.T, dir string, scripts ...string) *sibyl.Node {
	t.Helper()
	node, err := sibyl.Start(t.Context(), sibyl.Config{
		DataDir: filepath.Join(dir, "data"), Init: scripts, Auth: true, InitialPassword: password,
		Now: func() time.Time { return time.Unix(1_700_000_000, 0) },
	})
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	return node
}

// transcribe runs the statements among some lines on a copy of dir, and returns each with its answer.
func transcribe(t *testing.T, dir, lines string) string {
	t.Helper()
	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	cluster := gocql.NewCluster(start(t, copied).Addr().String())
	cluster.Authenticator, cluster.Timeout = gocql.PasswordAuthenticator{Username: "cassandra", Password: password}, time.Minute
	session, err := cluster.CreateSession()
	must(t, err)
	defer session.Close()
	var transcript strings.Builder
	for line := range strings.Lines(lines) {
		if strings.HasPrefix(line, answerMark) {
			continue
		}
		transcript.WriteString(line)
		rows := session.Query(line).Iter()
		for answer := ""; rows.Scan(&answer); {
			transcript.WriteString(answerMark + answer + "\n")
		}
		must(t, rows.Close())
	}
	return transcript.String()
}

func makeArchive(t *testing.T, path string) {
	t.Helper()
	dir := t.TempDir()
	must(t, start(t, dir, "testdata/fill.cql").Close())
	questions, err := os.ReadFile("testdata/questions.cql")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "transcript"), []byte(transcribe(t, dir, string(questions))), 0o600))
	var archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	must(t, zipped.AddFS(os.DirFS(dir)))
	must(t, zipped.Close())
	must(t, os.WriteFile(path, archive.Bytes(), 0o600))
}

func TestStoredDataAnswersAsItDid(t *testing.T) {
	if *write != "" {
		makeArchive(t, *write)
	}
	paths, err := filepath.Glob("testdata/*.zip")
	if err != nil || !slices.Contains(paths, filepath.Join("testdata", "format-1.zip")) {
		t.Fatalf("the archives are %v (%v)", paths, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := zip.OpenReader(path)
			must(t, err)
			defer archive.Close()
			dir := t.TempDir()
			must(t, os.CopyFS(dir, archive))
			want, err := os.ReadFile(filepath.Join(dir, "transcript"))
			must(t, err)
			if got := transcribe(t, dir, string(want)); got != string(want) {
				t.Errorf("the data now answers\n%s\nbut it answered\n%s", got, want)
			}
		})
	}
}
