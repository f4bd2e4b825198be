package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/pace"
)

// progressInterval is how often a long command looks at how far its work has come.
const progressInterval = time.Second

// operator is one run of nodetool. It sends its commands to one node's CQL port, as CALL statements.
type operator struct {
	ctx     context.Context
	address string
	session *gocql.Session
	out     io.Writer
}

func connectOperator(ctx context.Context, address string, out io.Writer) (*operator, error) {
	cluster := gocql.NewCluster(address)
	cluster.NumConns, cluster.ProtoVersion = 1, 4
	// The command is for this node alone, whatever it advertises, and may take any time.
	cluster.DisableInitialHostLookup, cluster.Timeout = true, 0
	cluster.Events.DisableTopologyEvents, cluster.Events.DisableNodeStatusEvents, cluster.Events.DisableSchemaEvents = true, true, true
	cluster.Metadata.CacheMode = gocql.Disabled
	var first sync.Once
	var target string
	cluster.HostFilter = gocql.HostFilterFunc(func(host *gocql.HostInfo) bool {
		first.Do(func() { target = host.ConnectAddressAndPort() })
		return host.ConnectAddressAndPort() == target
	})
	session, err := cluster.CreateSession()
	if err != nil {
		return nil, fmt.Errorf("cannot reach a node's CQL port at %s: %w", address, err)
	}
	return &operator{ctx, address, session, out}, nil
}

// call runs a procedure, and decodes its answer unless that is nil.
func (o *operator) call(ctx context.Context, answer any, procedure string, args ...string) error {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = cql.QuoteString(arg)
	}
	rows := o.session.Query("CALL " + procedure + "(" + strings.Join(quoted, ", ") + ")").IterContext(ctx)
	var text []byte
	rows.Scan(&text)
	err := rows.Close()
	refusal, refused := errors.AsType[gocql.RequestError](err)
	switch {
	case refused && refusal.Code() == gocql.ErrCodeSyntax:
		return fmt.Errorf("the server at %s is not Sibyl", o.address)
	case refused:
		return refusedError{refusal.Code(), refusal.Message()}
	case err != nil && ctx.Err() != nil:
		return errors.New("interrupted; a repair or rebuild ends here, but a change to the ring goes on")
	case err != nil:
		return fmt.Errorf("no answer from the node at %s: %w", o.address, err)
	case answer == nil:
		return nil
	}
	return json.Unmarshal(text, answer)
}

func (o *operator) survey(ctx context.Context, keyspace ...string) (*survey, error) {
	s := new(survey)
	return s, o.call(ctx, &s.Survey, "survey", keyspace...)
}

// follow is call for a long procedure. Meanwhile it prints the progress whenever that changes.
func (o *operator) follow(answer any, procedure string, args ...string) error {
	ctx, cancel := context.WithCancel(o.ctx)
	var printing sync.WaitGroup
	defer printing.Wait()
	defer cancel()
	printing.Go(func() {
		for last := ""; pace.Sleep(ctx, progressInterval) == nil; {
			s, err := o.survey(ctx)
			if err != nil {
				continue // The procedure fails too, if it matters.
			}
			if progress := s.progress(); progress != last && progress != "" {
				o.log(progress)
				last = progress
			}
		}
	})
	return o.call(ctx, answer, procedure, args...)
}

// log prints a line with the time, as nodetool's long commands do.
func (o *operator) log(line string) {
	fmt.Fprintf(o.out, "[%s] %s\n", time.Now().Format("2006-01-02 15:04:05,000"), line)
}
