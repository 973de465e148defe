package redistest

// Demote makes a server a replica of the primary. The sentinels would take ten seconds to do so.
func (s *Sentinel) Demote(server *Server) error {
	primary, err := s.Primary()
	if err != nil {
		return err
	}
	return server.order("REPLICAOF", host, primary.port.number)
}
