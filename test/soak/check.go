package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/test/internal/client"
)

// requireNoLoss compares the cluster with the writers' models. A quorum must agree with them
// at once; the view, and each node by itself, once hints and repair have done their work.
func requireNoLoss(nodes cluster, l *load) error {
	if err := l.persist(func() error { return l.requireTables(l.session, gocql.Quorum) }); err != nil {
		return err
	}
	if err := l.requireIndex(); err != nil {
		return err
	}
	for _, n := range nodes {
		if err := l.awaitReplica(n); err != nil {
			return fmt.Errorf("on node %s alone: %w", n, err)
		}
	}
	verdict, err := nodes[0].nodetool("verify", "soak")
	if err == nil {
		fmt.Printf("\nEvery node holds what was acknowledged, and nothing that was deleted or has expired.\n%s", verdict)
	}
	return err
}

func (l *load) awaitReplica(n *node) error {
	session, err := connect(n.address, gocql.WhiteListHostFilter(n.String()))
	if err != nil {
		return err
	}
	defer session.Close()
	var difference error
	_ = client.Await(patience, func() (bool, error) {
		view := session.Query(selectItems + "by_version").Consistency(gocql.One)
		difference = errors.Join(l.requireTables(session, gocql.One), l.allItems().require(view))
		return difference == nil, nil
	})
	return difference
}

func (l *load) allItems() items {
	all := items{}
	for _, w := range l.writers {
		maps.Copy(all, w.items)
	}
	return all
}

func (l *load) requireIndex() error {
	for _, w := range l.writers {
		for key := range w.items {
			if err := w.lookUp(key); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *load) requireTables(session *gocql.Session, level gocql.Consistency) error {
	query := func(statement string) *gocql.Query { return session.Query(statement).Consistency(level) }
	return errors.Join(
		l.requireEvents(query("SELECT id, payload FROM soak.events")),
		l.allItems().require(query(selectItems+"items")),
		l.requireNumbers(query("SELECT id, value FROM soak.counters"), query("SELECT id, value FROM soak.registers")))
}

func (l *load) requireEvents(query *gocql.Query) error {
	began, intact := time.Now(), map[int64]bool{}
	var id int64
	var data []byte
	rows := query.Iter()
	for rows.Scan(&id, &data) {
		intact[id] = bytes.Equal(data, payload(id))
	}
	if err := rows.Close(); err != nil {
		return err
	}
	ended := time.Now()
	for _, w := range l.writers {
		for _, e := range w.events {
			if e.isLiveAt(ended) && !intact[e.id] {
				return fmt.Errorf("%w: event %d is missing or damaged", errWrong, e.id)
			}
			if !e.isGoneAt(began) {
				delete(intact, e.id)
			}
		}
	}
	if len(intact) > 0 {
		return fmt.Errorf("%w: %d events have outlived their TTL", errWrong, len(intact))
	}
	return nil
}

// requireNumbers checks counters and registers, whose ids all differ.
func (l *load) requireNumbers(queries ...*gocql.Query) error {
	values := map[int64]int64{}
	for _, query := range queries {
		rows := query.Iter()
		for id, value := int64(0), int64(0); rows.Scan(&id, &value); {
			values[id] = value
		}
		if err := rows.Close(); err != nil {
			return err
		}
	}
	for _, w := range l.writers {
		for _, c := range w.counters {
			if value := values[c.id]; value < c.acknowledged || value > c.sent {
				return fmt.Errorf("%w: counter %d is %d after %d increments, %d of them acknowledged", errWrong, c.id, value, c.sent, c.acknowledged)
			}
		}
		for _, r := range w.registers {
			if values[r.id] != r.value {
				return fmt.Errorf("%w: register %d holds %d, not %d", errWrong, r.id, values[r.id], r.value)
			}
		}
	}
	return nil
}
