//go:build !cgo

package storage

// IsOffHeap is set where Pebble takes its cache and memtables from malloc, unseen by Go's limit on memory.
const IsOffHeap = false
