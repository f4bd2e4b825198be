package transport

import (
	"testing"
	"testing/synctest"
)

func TestTheWorkersOfABurstEndAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := workers{maxLoad: maxLoad}
		release := make(chan struct{})
		w.init(func(task) { <-release })
		defer w.close()
		const burst = 3 * keptIdle
		for range burst {
			w.submit(task{})
		}
		synctest.Wait()
		close(release)
		for range burst * retireOdds {
			synctest.Wait()
			w.submit(task{})
		}
		synctest.Wait()
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.idle != keptIdle {
			t.Errorf("%d workers are left, want %d", w.idle, keptIdle)
		}
	})
}
