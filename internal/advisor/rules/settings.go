package rules

import (
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
)

// Settings adjust a review. The zero value runs every rule with its defaults.
type Settings struct {
	// Disabled names rules that do not run.
	Disabled []string
	// Ignore has, for a rule, the objects on which it is silent. In a pattern, *
	// matches any text. One that matches a keyspace or table covers all that is in it.
	Ignore map[string][]string
	// Thresholds are named "rule.name".
	Thresholds map[string]float64
	// Rows is the number of rows expected in a partition of "keyspace.table".
	Rows map[string]int64
}

// maxRows is far above what a partition can hold, and keeps estimates from overflowing.
const maxRows = 1e12

// Check reports the first setting that names no rule or threshold, or has an impossible value.
func (s Settings) Check() error {
	for _, name := range slices.Concat(s.Disabled, sortedKeys(s.Ignore)) {
		if Find(name) == nil {
			return fmt.Errorf("there is no rule named %q", name)
		}
		for _, pattern := range s.Ignore[name] {
			if _, err := path.Match(pattern, ""); err != nil {
				return fmt.Errorf("cannot ignore %q for %s: %w", pattern, name, err)
			}
		}
	}
	for _, name := range sortedKeys(s.Thresholds) {
		if err := checkThreshold(name, s.Thresholds[name]); err != nil {
			return err
		}
	}
	for _, table := range sortedKeys(s.Rows) {
		if rows := s.Rows[table]; rows < 1 || rows > maxRows {
			return fmt.Errorf("the rows in a partition of %q must be from 1 to %s, not %d", table, number(maxRows), rows)
		}
	}
	return nil
}

func checkThreshold(key string, value float64) error {
	ruleName, name, _ := strings.Cut(key, ".")
	rule := Find(ruleName)
	if rule == nil {
		return fmt.Errorf("threshold %q: there is no rule named %q", key, ruleName)
	}
	if _, ok := rule.threshold(name); !ok {
		var names []string
		for _, threshold := range rule.Thresholds {
			names = append(names, threshold.Name)
		}
		if names == nil {
			names = []string{"none"}
		}
		return fmt.Errorf("there is no threshold %q: %s has %s", key, ruleName, list(names))
	}
	if value < 0 || math.IsNaN(value) || math.IsInf(value, 0) {
		return fmt.Errorf("threshold %q must be a number from 0 up, not %v", key, value)
	}
	return nil
}

func (s Settings) ignores(rule *Rule, object string) bool {
	return slices.ContainsFunc(s.Ignore[rule.Name], func(pattern string) bool {
		// Check has refused any malformed pattern.
		whole, _ := path.Match(pattern, object)
		owner, _ := path.Match(pattern+".*", object)
		return whole || owner
	})
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
