package schema

import (
	"strconv"
	"strings"
	"time"
)

// SpeculationDelay returns how long a read waits before it asks one more replica,
// and false if it never does. Usual is the wait that stands for any percentile.
func (o *Options) SpeculationDelay(usual time.Duration) (time.Duration, bool) {
	policy := o.SpeculativeRetry
	if policy == "NEVER" || policy == "ALWAYS" {
		return 0, policy == "ALWAYS"
	}
	// In the normal form a fixed time comes last, as in MIN(99p,50ms).
	text, isFixed := strings.CutSuffix(strings.TrimSuffix(policy[strings.LastIndexByte(policy, ',')+1:], ")"), "ms")
	if !isFixed {
		return usual, true
	}
	millis, _ := strconv.ParseFloat(text, 64) // It was checked when it was set.
	switch fixed := time.Duration(millis * float64(time.Millisecond)); {
	case strings.HasPrefix(policy, "MIN"):
		return min(fixed, usual), true
	case strings.HasPrefix(policy, "MAX"):
		return max(fixed, usual), true
	default:
		return fixed, true
	}
}
