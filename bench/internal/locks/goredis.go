package locks

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// dialGoRedis connects with go-redis's defaults, as the READMEs of redsync and redislock do.
func dialGoRedis(s Settings) (*redis.Client, error) {
	options, err := redis.ParseURL(s.URL)
	if err != nil {
		return nil, err
	}
	if s.Messages != nil {
		options.Dialer = s.Messages.dialer(options)
	}
	client := redis.NewClient(options)
	if err := client.Ping(context.Background()).Err(); err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return client, nil
}
