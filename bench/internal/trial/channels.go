package trial

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/redis/go-redis/v9"

	"github.com/actorlock/actorlock/bench/internal/worker"
)

// deafUser is also that user's password.
const deafUser = "no-channels"

// denyChannels has a job connect as a user that may do anything but use a channel. The users of a
// server that was given are not ours to change, so its URL must lack channels already.
func (d deployment) denyChannels(ctx context.Context, job *worker.Job) error {
	if d[0].own == nil {
		return d[0].checkDeaf(ctx, job.Prefix)
	}
	for _, s := range d {
		// Before Redis 7 a new user has every channel.
		err := s.client.ACLSetUser(ctx, deafUser, "on", ">"+deafUser, "~*", "+@all", "resetchannels").Err()
		if err != nil {
			return fmt.Errorf("add a user with no channels: %w", err)
		}
	}
	for i, address := range job.URLs {
		u, err := url.Parse(address)
		if err != nil {
			return err
		}
		u.User = url.UserPassword(deafUser, deafUser)
		job.URLs[i] = u.String()
	}
	job.URL = job.URLs[0]
	return nil
}

// checkDeaf returns nil if the server refuses a subscription to channel.
func (s *server) checkDeaf(ctx context.Context, channel string) error {
	subscription := s.client.Subscribe(ctx, channel)
	defer func() { _ = subscription.Close() }()
	_, err := subscription.ReceiveTimeout(ctx, patience)
	if _, refused := errors.AsType[redis.Error](err); refused {
		return nil
	}
	if err != nil {
		return fmt.Errorf("try a subscription: %w", err)
	}
	return Unfit("needs -redis to name a proxy or a user that cannot subscribe")
}
