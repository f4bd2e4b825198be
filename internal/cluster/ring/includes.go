package ring

import (
	"slices"

	"github.com/google/uuid"
)

// Includes reports whether the node with this id is among nodes.
func Includes(nodes []*Node, id uuid.UUID) bool {
	return slices.ContainsFunc(nodes, func(node *Node) bool { return node.ID == id })
}

// SameNodes reports whether two lists have the same nodes, in any order.
func SameNodes(a, b []*Node) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(node *Node) bool { return !Includes(b, node.ID) })
}
