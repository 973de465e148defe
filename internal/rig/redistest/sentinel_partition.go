package redistest

import (
	"errors"
	"fmt"
)

// Replicas and sentinels dial each other's real ports, where no [Proxy] can stand between them.
// So they log in as a user of their own, and a server is cut off by taking away that user's rights.
const (
	peerUser     = "peer"
	peerPassword = "peer"
)

// StartIsolableSentinel is [StartSentinel] for a group that can have a partition: see
// [Sentinel.Isolate]. Its servers must not be restarted.
func StartIsolableSentinel() (*Sentinel, error) {
	s, err := StartSentinel()
	if err != nil {
		return nil, err
	}
	if err := s.logInAsPeers(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sentinel) logInAsPeers() (err error) {
	for _, server := range s.Servers {
		err = errors.Join(err,
			server.order("ACL", "SETUSER", peerUser, "on", ">"+peerPassword, "~*", "&*", "+@all"),
			server.order("CONFIG", "SET", "masteruser", peerUser),
			server.order("CONFIG", "SET", "masterauth", peerPassword))
	}
	for _, sentinel := range s.Sentinels {
		err = errors.Join(err, sentinel.order("SENTINEL", "SET", masterSet, "auth-user", peerUser, "auth-pass", peerPassword))
	}
	// Connections that are open already would stay those of the default user.
	for _, server := range s.Servers {
		for _, kind := range []string{"normal", "pubsub", "replica"} {
			err = errors.Join(err, server.order("CLIENT", "KILL", "TYPE", kind))
		}
	}
	if err != nil {
		return err
	}
	return s.Settle()
}

// Isolate cuts the primary off from the replicas and the sentinels, though not from its clients.
// It returns once the sentinels name another. [Sentinel.Rejoin] ends the partition.
func (s *Sentinel) Isolate(primary *Server) error {
	if err := primary.order("ACL", "SETUSER", peerUser, "-@all"); err != nil {
		return err
	}
	if err := primary.order("CLIENT", "KILL", "USER", peerUser); err != nil {
		return err
	}
	return await("a new primary", func() error {
		named, err := s.primary()
		if named == primary {
			return fmt.Errorf("%s is still the primary", primary.Addr())
		}
		return err
	})
}

// Rejoin makes an isolated server a replica of the primary, and lets its peers reach it again.
func (s *Sentinel) Rejoin(former *Server) error {
	if err := s.Demote(former); err != nil {
		return err
	}
	return former.order("ACL", "SETUSER", peerUser, "+@all")
}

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
	if sentinel, err = StartLoneSentinel(config); err != nil {
		primary.Close()
		return nil, nil, err
	}
	return primary, sentinel, nil
}
