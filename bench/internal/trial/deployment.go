package trial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"

	"github.com/actorlock/actorlock/bench/internal/relay"
	"github.com/actorlock/actorlock/bench/internal/worker"
	"github.com/actorlock/actorlock/bench/internal/workload"
	"github.com/actorlock/actorlock/internal/rig/redistest"
)

// A deployment is the servers that one trial runs on.
type deployment []*server

// on returns a rig whose servers are of that kind. They are started on first use, and stay.
func (r *Rig) on(ctx context.Context, kind workload.Deployment) (*Rig, error) {
	if kind == workload.Standalone {
		return r, nil
	}
	if r.servers[0].own == nil {
		return nil, Unfit("needs several servers, and -redis gives one")
	}
	if r.others[kind] == nil {
		d, err := startDeployment(ctx, kind)
		if err != nil {
			d.close()
			return nil, err
		}
		r.others[kind] = d
	}
	return &Rig{servers: r.others[kind], dir: r.dir}, nil
}

// startDeployment returns what it has started, even with an error.
func startDeployment(ctx context.Context, kind workload.Deployment) (d deployment, err error) {
	var args []string
	if kind == workload.Cluster {
		args = []string{"--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1"}
	}
	for range workload.Servers {
		s, err := startServer(ctx, args...)
		if err != nil {
			return d, err
		}
		d = append(d, s)
	}
	if kind == workload.Cluster {
		err = d.formCluster()
	}
	return d, err
}

// formCluster makes every server a primary. The tests' Cluster has replicas too, which would take
// a part of the cores that the libraries need.
func (d deployment) formCluster() error {
	var nodes redistest.Group
	for _, s := range d {
		nodes = append(nodes, s.own)
	}
	if err := nodes.FormCluster(); err != nil {
		return fmt.Errorf("form a Cluster: %w", err)
	}
	return nil
}

func (d deployment) close() {
	for _, s := range d {
		s.close()
	}
}

// route tells a job how to reach the servers, with its delay added in each direction. The caller
// closes the relays, even after an error.
func (d deployment) route(job *worker.Job) (relays []*relay.Relay, err error) {
	detours := map[string]string{}
	for _, s := range d {
		address := s.url
		if job.Delay > 0 {
			u, err := url.Parse(s.url)
			if err != nil || u.Scheme != "redis" {
				return relays, errors.New("a delay needs a redis:// URL: the relay that adds it carries only plain TCP")
			}
			slow, err := relay.Start(s.client.Options().Addr, job.Delay)
			if err != nil {
				return relays, err
			}
			relays, detours[u.Host] = append(relays, slow), slow.Addr()
			u.Host = slow.Addr()
			address = u.String()
		}
		job.URLs = append(job.URLs, address)
	}
	if job.On == workload.Cluster {
		job.URLs = []string{d[0].url}
		if job.Delay > 0 {
			job.Detours = detours
		}
	}
	job.URL = job.URLs[0]
	return relays, nil
}

// work sums what the servers have done, as of the mean of the times at which they answered.
func (d deployment) work(ctx context.Context) (sum work, err error) {
	for _, s := range d {
		w, err := s.work(ctx)
		if err != nil {
			return sum, err
		}
		sum.seconds += w.seconds / float64(len(d))
		sum.cpuSeconds += w.cpuSeconds
		sum.commands += w.commands
		sum.scripts += w.scripts
		sum.reads += w.reads
	}
	return sum, nil
}

// countKeys counts the keys that contain prefix and are on enough servers to be a lock.
func (d deployment) countKeys(ctx context.Context, kind workload.Deployment, prefix string) (int, error) {
	copies := map[string]int{}
	for _, s := range d {
		keys, err := s.keys(ctx, prefix)
		if err != nil {
			return 0, err
		}
		for key := range keys {
			copies[key]++
		}
	}
	if kind == workload.Redlock {
		maps.DeleteFunc(copies, func(_ string, n int) bool { return n <= len(d)/2 })
	}
	return len(copies), nil
}

func (d deployment) remove(prefix string) (err error) {
	for _, s := range d {
		err = errors.Join(err, s.remove(prefix))
	}
	return err
}
