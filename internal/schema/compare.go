package schema

import (
	"bytes"
	"slices"
	"strings"
)

// ChangesSince returns what clients should be told of the way from old to c. The
// two may have been loaded apart, so they are compared by content.
func (c *Catalog) ChangesSince(old *Catalog) (changes []Change, err error) {
	if c == old {
		return nil, nil
	}
	before, err := old.Diff(NewCatalog())
	if err != nil {
		return nil, err
	}
	after, err := c.Diff(NewCatalog())
	if err != nil {
		return nil, err
	}
	gone := map[string][]byte{}
	for _, record := range before {
		gone[record.Key] = record.Value
	}
	for _, record := range after {
		if was, existed := gone[record.Key]; !existed {
			changes = appendChange(changes, Created, record.Key)
		} else if !bytes.Equal(was, record.Value) {
			changes = appendChange(changes, Updated, record.Key)
		}
		delete(gone, record.Key)
	}
	for _, record := range slices.Backward(before) {
		if gone[record.Key] != nil {
			changes = appendChange(changes, Dropped, record.Key)
		}
	}
	return changes, nil
}

func appendChange(changes []Change, action Action, recordKey string) []Change {
	if recordKey == countersKey {
		return changes
	}
	kind, path, _ := strings.Cut(recordKey, "/")
	keyspace, name, _ := strings.Cut(path, "/")
	target := map[string]Target{keyspaceKey: KeyspaceTarget, typeKey: TypeTarget, tableKey: TableTarget}[kind]
	return append(changes, Change{Action: action, Target: target, Keyspace: keyspace, Name: name})
}
