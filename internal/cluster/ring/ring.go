package ring

import "github.com/google/uuid"

// Node is a node's place in the ring and in the network.
type Node struct {
	ID         uuid.UUID `json:"id"`
	Datacenter string    `json:"datacenter"`
	Rack       string    `json:"rack"`
	Tokens     []int64   `json:"tokens,omitempty"`
}
