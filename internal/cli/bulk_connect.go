package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/internal/bulk"
	"github.com/sibyldb/sibyl/internal/client"
)

func (b *bulkRun) connect(ctx context.Context) error {
	level, err := gocql.ParseConsistencyWrapper(b.consistency)
	if err != nil || level == gocql.Serial || level == gocql.LocalSerial {
		return fmt.Errorf("-cl takes a level such as LOCAL_ONE or QUORUM, not %q", b.consistency)
	}
	b.connection.Username = cmp.Or(b.connection.Username, os.Getenv("SIBYL_USERNAME"))
	if b.job.Role = b.connection.Username; b.job.Role != "" && b.connection.Password == "" {
		b.connection.Password = os.Getenv("SIBYL_PASSWORD")
	}
	connector, err := client.New(b.connection)
	if err != nil {
		return err
	}
	types, err := bulk.RawTypes()
	if err != nil {
		return err
	}
	hosts := b.hosts
	if len(hosts) == 0 {
		return errors.New("-h needs a host")
	}
	if b.datacenter == "" {
		if b.datacenter, err = b.firstDatacenter(ctx, connector, hosts); err != nil {
			return err
		}
	}
	b.job.Session, err = connector.Cluster(ctx, hosts, b.port, func(cluster *gocql.ClusterConfig) {
		cluster.Consistency, cluster.RegisteredTypes, cluster.NumConns = level, types, 1
		cluster.ReconnectInterval = time.Second
		// A LOCAL level means the coordinator's datacenter, so all coordinators must be in one.
		cluster.PoolConfig.HostSelectionPolicy = gocql.TokenAwareHostPolicy(localPolicy{gocql.DCAwareRoundRobinPolicy(b.datacenter)})
	})
	if err != nil {
		return fmt.Errorf("cannot connect to %s: %w", strings.Join(hosts, ", "), err)
	}
	if !slices.ContainsFunc(b.job.Session.GetHosts(), func(host *gocql.HostInfo) bool { return host.DataCenter() == b.datacenter }) {
		b.job.Session.Close()
		return fmt.Errorf("no node is in the datacenter %q", b.datacenter)
	}
	return nil
}

// firstDatacenter returns the datacenter of the first host that answers.
func (b *bulkRun) firstDatacenter(ctx context.Context, connector *client.Connector, hosts []string) (name string, err error) {
	for _, address := range hosts {
		if _, _, noPort := net.SplitHostPort(address); noPort != nil {
			address = net.JoinHostPort(address, strconv.Itoa(b.port))
		}
		var session *gocql.Session
		if session, err = connector.Node(ctx, address); err != nil {
			err = fmt.Errorf("cannot connect to %s: %w", address, err)
			continue
		}
		err = session.Query("SELECT data_center FROM system.local").ScanContext(ctx, &name)
		session.Close()
		if err == nil {
			break
		}
	}
	return name, err
}

// localPolicy never falls back on a node of another datacenter.
type localPolicy struct{ gocql.HostSelectionPolicy }

func (p localPolicy) Pick(statement gocql.ExecutableStatement) gocql.NextHost {
	next := p.HostSelectionPolicy.Pick(statement)
	return func() gocql.SelectedHost {
		if host := next(); host != nil && p.IsLocal(host.Info()) {
			return host
		}
		return nil
	}
}
