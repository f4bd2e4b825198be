package transport

// fullMemory is the memory of a node whose queues may reach maxBacklog and maxLoad.
const fullMemory = 1 << 30

// scale lowers a bound for a smaller node, but to no less than a quarter, so that its clients' requests in flight still fit.
func (c Config) scale(bound int) int {
	if c.Memory == 0 {
		return bound
	}
	return int(int64(bound) * min(max(c.Memory, fullMemory/4), fullMemory) / fullMemory)
}
