package security

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/crypto/bcrypt"

	"github.com/sibyldb/sibyl"
	"github.com/sibyldb/sibyl/sibyltest"
)

// password is that of every role.
const password = "correct horse"

const createKeyspace = "CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"

var quickHash = sync.OnceValue(func() []byte {
	hash, _ := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	return hash
})

func createAnn() string {
	return fmt.Sprintf("CREATE USER ann WITH HASHED PASSWORD '%s'", quickHash())
}

// start returns the address of a server with logins, and a superuser's session.
func start(t *testing.T, setup ...string) (string, *session) {
	address := sibyltest.Start(t, sibyltest.WithAuth(password)).Addr()
	admin := login(t, address, "cassandra")
	admin.must(setup...)
	return address, admin
}

type session struct {
	*gocql.Session
	t *testing.T
}

// connect keeps to one node. It gives no login if name is empty.
func connect(t *testing.T, address, name, password string) (*session, error) {
	config := gocql.NewCluster(address)
	config.ProtoVersion, config.NumConns, config.Timeout, config.ConnectTimeout = 5, 1, time.Minute, time.Minute
	config.Consistency, config.WriteCoalesceWaitTime, config.Metadata.CacheMode = gocql.One, 0, gocql.Disabled
	config.HostFilter = gocql.WhiteListHostFilter(address)
	config.Logger = gocql.NewLogger(gocql.LogLevelNone)
	if name != "" {
		config.Authenticator = gocql.PasswordAuthenticator{Username: name, Password: password}
	}
	driver, err := config.CreateSession()
	if err != nil {
		return nil, err
	}
	t.Cleanup(driver.Close)
	return &session{driver, t}, nil
}

func login(t *testing.T, address, name string) *session {
	t.Helper()
	s, err := connect(t, address, name, password)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func mustNotConnect(t *testing.T, address, name, password, phrase string) {
	t.Helper()
	if _, err := connect(t, address, name, password); err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("connecting as %q: got %v, want %q", name, err, phrase)
	}
}

func (s *session) must(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if err := s.Query(text).Exec(); err != nil {
			s.t.Fatalf("%s: %v", text, err)
		}
	}
}

func isUnauthorized(err error) bool {
	refusal, ok := errors.AsType[gocql.RequestError](err)
	return ok && refusal.Code() == gocql.ErrCodeUnauthorized
}

// mustBeRefused sends each statement as text, and as the driver chooses, which prepares reads and writes.
func (s *session) mustBeRefused(phrase string, texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		for _, sent := range []string{text, "/**/ " + text} {
			if err := s.Query(sent).Exec(); !isUnauthorized(err) || !strings.Contains(err.Error(), phrase) {
				s.t.Errorf("%s: got %v, want Unauthorized with %q", sent, err, phrase)
			}
		}
	}
}

// rows prints a statement's rows, which it reads one to a page.
func (s *session) rows(text string) string {
	s.t.Helper()
	rows, err := s.Query(text).PageSize(1).NoSkipMetadata().Iter().SliceMap()
	if err != nil {
		s.t.Fatalf("%s: %v", text, err)
	}
	return strings.ReplaceAll(fmt.Sprint(rows), "map[", "[")
}

func (s *session) mustSee(text, want string) {
	s.t.Helper()
	if got := s.rows(text); got != want {
		s.t.Errorf("%s\n got %s\nwant %s", text, got, want)
	}
}

func startNode(t *testing.T, config sibyl.Config) *sibyl.Node {
	t.Helper()
	node, err := sibyl.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { node.Close() })
	return node
}
