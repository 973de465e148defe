package redistest

import (
	"errors"
	"fmt"
)

// Strand leaves things as a partition does. The group fails over, and beside it stand a primary
// that takes writes and a sentinel that names that one, in the epoch before. The caller closes those two.
func (s *Sentinel) Strand() (primary, sentinel *Server, err error) {
	former, err := s.Primary()
	if err != nil {
		return nil, nil, err
	}
	if err := s.Failover(); err != nil {
		return nil, nil, err
	}
	promoted, err := s.Primary()
	if err != nil {
		return nil, nil, err
	}
	// The sentinels would take ten seconds to demote it.
	if err := errors.Join(former.order("REPLICAOF", host, promoted.port.number), s.Settle()); err != nil {
		return nil, nil, err
	}
	if primary, err = StartServer(); err != nil {
		return nil, nil, err
	}
	config := fmt.Sprintf(sentinelConfig, masterSet, host, primary.port.number)
	if sentinel, err = (spec{config: config, args: []string{"--sentinel"}}).start(); err != nil {
		primary.Close()
		return nil, nil, err
	}
	return primary, sentinel, nil
}
