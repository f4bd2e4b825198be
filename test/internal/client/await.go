package client

import (
	"bytes"
	"errors"
	"fmt"
	"time"
)

// ErrTimedOut is Await's error for a condition that was never met.
var ErrTimedOut = errors.New("timed out")

// Await calls isMet, ever less often, until it is true or fails, or a limit has passed.
func Await(limit time.Duration, isMet func() (bool, error)) error {
	start := time.Now()
	for {
		if met, err := isMet(); met || err != nil {
			return err
		}
		if time.Since(start) > limit {
			return ErrTimedOut
		}
		time.Sleep(time.Millisecond + time.Since(start)/4)
	}
}

// AwaitBuilds returns once the indexes and views of the session's keyspace can be read.
func (s *Session) AwaitBuilds() error {
	return Await(timeout, func() (bool, error) {
		builds, err := s.Run(Request{Text: fmt.Sprintf("CALL builds('%s')", s.Keyspace)})
		if err != nil {
			return false, err
		} else if builds.Refused() {
			return s.cassandraHasBuilt()
		}
		return !bytes.Contains(builds.Rows[0][0], []byte(`"ready":false`)), nil
	})
}

func (s *Session) cassandraHasBuilt() (bool, error) {
	var counts [4]int
	for i, rows := range []string{
		"system_schema.indexes WHERE keyspace_name", `system."IndexInfo" WHERE table_name`,
		"system_schema.views WHERE keyspace_name", "system.built_views WHERE keyspace_name",
	} {
		if err := s.driver.Query("SELECT count(*) FROM "+rows+" = ?", s.Keyspace).Scan(&counts[i]); err != nil {
			return false, err
		}
	}
	return counts[0] <= counts[1] && counts[2] <= counts[3], nil
}
