package certs

import (
	"log/slog"
	"net"
	"sync"
	"time"
)

// In each complaintInterval the log takes a complaint once, and maxComplaints in all.
const complaintInterval, maxComplaints = time.Minute, 32

// complaints keeps peers that try again and again from filling the log.
type complaints struct {
	logger *slog.Logger

	mu    sync.Mutex
	since time.Time
	made  map[[2]string]bool
}

func newComplaints(logger *slog.Logger) *complaints {
	return &complaints{logger: logger, made: map[[2]string]bool{}}
}

// about leaves out the peer's port, which differs each time that it dials.
func (c *complaints) about(message string, peer net.Addr, cause error) {
	host, _, err := net.SplitHostPort(peer.String())
	if err != nil {
		host = peer.String()
	}
	c.warn(message, "address", host, cause)
}

func (c *complaints) warn(message, key, subject string, cause error) {
	if c.isNew([2]string{subject, cause.Error()}) {
		c.logger.Warn(message, key, subject, "error", cause)
	}
}

func (c *complaints) isNew(complaint [2]string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.since) >= complaintInterval {
		c.since = time.Now()
		clear(c.made)
	}
	if c.made[complaint] || len(c.made) == maxComplaints {
		return false
	}
	c.made[complaint] = true
	return true
}
