package redistest

// Replica returns a synced replica of key's primary, and waits if there is none yet.
func (c *Cluster) Replica(key string) (*Server, error) {
	primary, err := c.Primary(key)
	if err != nil {
		return nil, err
	}
	return awaitServer("a synced replica", func() (*Server, error) { return c.replicaOf(primary) })
}
