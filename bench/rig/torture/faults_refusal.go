package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/redis/rueidis"
)

const wrongPassword = "wrong password"

// refusals have a server stay up and answer with errors, for no longer than most. None can remove
// a key. aim chooses the servers.
func refusals(most time.Duration, aim func(harm) func(*rand.Rand) error) []fault {
	refusal := func(name string, refuse func(*server, time.Duration) error) fault {
		return fault{name: name, inject: aim(func(rng *rand.Rand, s *server) error {
			return refuse(s, between(rng, most/4, most))
		})}
	}
	return []fault{
		refusal("BUSY", refuseWith("BUSY")),
		refusal("MISCONF", refuseWith("MISCONF")),
		refusal("OOM", refuseWith("OOM")),
		refusal(wrongPassword, changePassword),
	}
}

func refuseWith(code string) func(*server, time.Duration) error {
	return func(s *server, d time.Duration) error {
		end, err := s.Refuse(code)
		if err != nil {
			return err
		}
		time.Sleep(d)
		return end()
	}
}

// changePassword is a rotation that the clients hear of late. Without a password of its own, the
// default user accepts theirs. Open connections would stay logged in, so they are closed.
func changePassword(s *server, d time.Duration) error {
	const rotated = "not " + password
	admin, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{s.Addr()}, Password: rotated, ForceSingleClient: true, DisableCache: true,
	})
	if err != nil {
		return err
	}
	defer admin.Close()
	do := func(words ...string) error {
		return admin.Do(context.Background(), admin.B().Arbitrary(words...).Build()).Error()
	}
	err = errors.Join(
		do("ACL", "SETUSER", "default", ">"+rotated),
		do("CLIENT", "KILL", "TYPE", "normal"),
		do("CLIENT", "KILL", "TYPE", "pubsub"))
	time.Sleep(d)
	return errors.Join(err, do("ACL", "SETUSER", "default", "nopass"))
}
