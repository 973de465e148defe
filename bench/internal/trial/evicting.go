package trial

import "context"

// evicting returns a rig whose server has the default policy of most managed services, and room to spare.
func (r *Rig) evicting(ctx context.Context) (_ *Rig, done func(), err error) {
	if r.servers[0].own == nil {
		return nil, nil, Unfit("needs a server of its own, whose eviction policy it can set")
	}
	s, err := startServer(ctx, "--maxmemory", "4gb", "--maxmemory-policy", "volatile-lru")
	if err != nil {
		return nil, nil, err
	}
	return &Rig{servers: deployment{s}, dir: r.dir}, s.close, nil
}
