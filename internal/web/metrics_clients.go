package web

func (s scrape) addClients() {
	load := s.node.Clients()
	s.gauge("client_connections", "Open connections of CQL clients.", float64(load.Connections))
	s.gauge("requests_running", "Requests of clients that are being run.", float64(load.Running))
	s.gauge("requests_waiting", "Requests of clients that wait for their turn, or for memory.", float64(load.Waiting))
	s.counter("requests_shed_total", "Requests that were answered with Overloaded for lack of room, and not run.", float64(load.Requests))
	const dropped = "Connections of clients that this node closed."
	s.counter("client_connections_dropped_total", dropped, float64(load.Refused), "reason", "limit")
	s.counter("client_connections_dropped_total", dropped, float64(load.Stalled), "reason", "stalled")
}
