package query

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
)

func describeColumns(names ...string) []cql.Column {
	columns := make([]cql.Column, len(names))
	for i, name := range names {
		columns[i] = cql.Column{Keyspace: "system", Table: "describe", Name: name, Type: cql.Text}
	}
	return columns
}

func (x *execution) describe(statement *syntax.Describe, keyspace string) error {
	if statement.Form == syntax.DescribeCluster {
		return x.describeCluster(keyspace)
	}
	descriptions, err := x.request.State.Catalog.Describe(statement, keyspace)
	if err != nil {
		return err
	}
	first, end, err := x.describePage(len(descriptions))
	if err != nil {
		return err
	}
	columns := describeColumns("keyspace_name", "type", "name", "create_statement")
	if statement.Form == syntax.DescribeNames {
		columns = columns[:3]
	}
	x.result.setColumns(columns)
	for _, d := range descriptions[first:end] {
		values := [][]byte{[]byte(d.Keyspace), []byte(d.Kind), []byte(d.Name), []byte(d.Statement)}
		if err := x.result.addRow(values[:len(columns)]); err != nil {
			return err
		}
	}
	return nil
}

// describePage returns which of count rows are on this page. Its paging state is the schema's version and a row number.
func (x *execution) describePage(count int) (first, end int, err error) {
	version := x.request.State.SchemaVersion()
	if state := x.options.PagingState; len(state) > 0 {
		if len(state) != len(version)+4 {
			return 0, 0, errPagingState
		}
		if !bytes.HasPrefix(state, version[:]) {
			return 0, 0, cql.Invalidf("The schema has changed since the previous page of the DESCRIBE statement result. Please retry the DESCRIBE statement.")
		}
		first = min(int(binary.BigEndian.Uint32(state[len(version):])), count)
	}
	if size := x.options.PageSize; size > 0 && size < count-first {
		x.result.PagingState = binary.BigEndian.AppendUint32(version[:], uint32(first+size))
		return first, first + size, nil
	}
	return first, count, nil
}

func (x *execution) describeCluster(keyspace string) error {
	state := x.request.State
	columns := describeColumns("cluster", "partitioner", "snitch")
	values := [][]byte{[]byte(state.ClusterName), []byte("Murmur3Partitioner"), []byte("GossipingPropertyFileSnitch")}
	if inUse := state.Catalog.Keyspace(keyspace); inUse != nil && !inUse.System {
		owners := cql.ListOf(cql.Text)
		ownership := describeColumns("range_ownership")[0]
		ownership.Type = cql.MapOf(cql.Text, owners.Freeze()).Freeze()

		var entries [][]byte
		ranges, members := state.Layout(inUse).Read.Ranges(), x.engine.Cluster.Gossip.View()
		// The last range only completes the first, around the end of the ring.
		for _, r := range ranges[:max(len(ranges)-1, 1)] {
			var addresses [][]byte
			for _, node := range r.Replicas {
				addresses = append(addresses, fmt.Append(nil, "/", members[node.ID].Address))
			}
			entries = append(entries, fmt.Append(nil, r.Last), owners.Join(addresses))
		}
		value, err := ownership.Type.Canonical(ownership.Type.Join(entries))
		if err != nil {
			return err
		}
		columns, values = append(columns, ownership), append(values, value)
	}
	x.result.setColumns(columns)
	return x.result.addRow(values)
}
