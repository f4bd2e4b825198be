package schema

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// Each function here checks the value of the named table option and returns its normal form.

func between(low, high int32) func(string, int32) (int32, error) {
	return func(name string, n int32) (int32, error) {
		switch {
		case n < low:
			return 0, configErrorf("%s must be greater than or equal to %d (got %d)", name, low, n)
		case n > high:
			return 0, configErrorf("%s must be less than or equal to %d (got %d)", name, high, n)
		}
		return n, nil
	}
}

func probability(name string, p float64) (float64, error) {
	if p >= 0 && p <= 1 {
		return p, nil
	}
	return 0, configErrorf("%s must be larger than or equal to 0 and smaller than or equal to 1.0 (got %s)", name, formatDouble(p))
}

func bloomFilterChance(name string, p float64) (float64, error) {
	const lowest = 6.71e-5 // the best that Cassandra's filters can do
	if p > lowest && p <= 1 {
		return p, nil
	}
	return 0, configErrorf("%s must be larger than %s and less than or equal to 1.0 (got %s)",
		name, formatDouble(lowest), formatDouble(p))
}

func formatDouble(f float64) string { return cql.Double.Format(cql.EncodeFloat64(f)) }

func noCDC(_ string, enabled bool) (bool, error) {
	if enabled {
		return false, cql.Unsupported("change data capture (cdc = true)")
	}
	return false, nil
}

func noExtensions(_ string, extensions map[string]string) (map[string]string, error) {
	if len(extensions) > 0 {
		return nil, cql.Unsupported("table extensions")
	}
	return extensions, nil
}

// normalMemtable accepts the configurations that Cassandra's own cassandra.yaml defines.
func normalMemtable(_, configuration string) (string, error) {
	if !slices.Contains([]string{"default", "skiplist", "trie"}, configuration) {
		return "", configErrorf("Memtable configuration %q not found.", configuration)
	}
	return configuration, nil
}

func normalReadRepair(name, strategy string) (string, error) {
	if upper := strings.ToUpper(strategy); upper == "BLOCKING" || upper == "NONE" {
		return upper, nil
	}
	return "", configErrorf("Invalid value %s for option '%s': it must be BLOCKING or NONE", strategy, name)
}

func normalCaching(_ string, given map[string]string) (map[string]string, error) {
	normal := map[string]string{"keys": "NONE", "rows_per_partition": "NONE"}
	if unknown := keysOutside(given, normal); len(unknown) > 0 {
		return nil, configErrorf("Invalid caching sub-options %s: only 'keys' and 'rows_per_partition' are allowed", bracket(unknown))
	}
	for _, name := range sortedKeys(given) {
		value := strings.ToUpper(given[name])
		rows, isNumber := parseInt32(value)
		switch {
		case value == "ALL" || value == "NONE":
			normal[name] = value
		case name == "keys":
			return nil, configErrorf("Invalid value '%s' for caching sub-option 'keys': only 'ALL' and 'NONE' are allowed", given[name])
		case !isNumber || rows < 0:
			return nil, configErrorf("Invalid value '%s' for caching sub-option '%s': only 'ALL', 'NONE', and integer values are allowed",
				given[name], name)
		case rows > 0:
			normal[name] = strconv.Itoa(int(rows))
		}
	}
	return normal, nil
}

// normalRetryPolicy accepts ALWAYS, NEVER, a delay, or MIN or MAX of one delay of each kind.
func normalRetryPolicy(name, policy string) (string, error) {
	upper := strings.ToUpper(policy)
	switch upper {
	case "ALWAYS":
		return upper, nil
	case "NEVER", "NONE":
		return "NEVER", nil
	}
	function, arguments, _ := strings.Cut(upper, "(")
	arguments, closed := strings.CutSuffix(arguments, ")")
	first, second, _ := strings.Cut(arguments, ",")
	if !closed || function != "MIN" && function != "MAX" {
		return retryDelay(name, policy)
	}
	first, firstErr := retryDelay(name, strings.TrimSpace(first))
	second, secondErr := retryDelay(name, strings.TrimSpace(second))
	if err := cmp.Or(firstErr, secondErr); err != nil {
		return "", err
	}
	if strings.HasSuffix(first, "ms") {
		first, second = second, first
	}
	if strings.HasSuffix(first, "ms") || !strings.HasSuffix(second, "ms") {
		return "", configErrorf("Invalid value %s for option '%s': MIN()/MAX() arguments should be of different types", policy, name)
	}
	return function + "(" + first + "," + second + ")", nil
}

// retryDelay accepts a percentile of latency, such as 99p, or a fixed time, such as 10ms.
func retryDelay(name, delay string) (string, error) {
	unit := strings.TrimLeft(delay, "0123456789.")
	n, err := strconv.ParseFloat(strings.TrimSuffix(delay, unit), 64)
	switch unit = strings.ToLower(unit); {
	case err != nil || unit != "ms" && unit != "p" && unit != "percentile":
		return "", configErrorf("Invalid value %s for option '%s'", delay, name)
	case unit == "ms":
		return strconv.Itoa(int(min(n, 1<<31-1))) + "ms", nil
	case n <= 0 || n >= 100:
		return "", configErrorf("Invalid value %s for PERCENTILE option '%s': must be between (0.0 and 100.0)", delay, name)
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(n, 'f', 4, 64), "0"), ".") + "p", nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// keysOutside returns, sorted, the keys of m that known lacks.
func keysOutside[V, W any](m map[string]V, known map[string]W) []string {
	return slices.DeleteFunc(sortedKeys(m), func(key string) bool {
		_, ok := known[key]
		return ok
	})
}

func bracket(names []string) string { return "[" + strings.Join(names, ", ") + "]" }
