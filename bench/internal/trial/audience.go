package trial

import (
	"context"
	"net/url"
	"regexp"
	"strings"
)

// An audience is the server's clients at one moment, but for bystanders.
type audience struct {
	connections   int
	subscriptions int // to channels, and to keys that Redis tracks
	rejected      int // connections that maxclients has turned away since the server started
}

// bystander names the driver's own connections. A library may subscribe, at a time of its
// choosing, for the locks that the driver holds, and that is no part of what waiting costs.
const bystander = "bench-bystander"

func asBystander(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	query := u.Query()
	query.Set("client_name", bystander)
	u.RawQuery = query.Encode()
	return u.String(), nil
}

var subscriptionCount = regexp.MustCompile(` [ps]?sub=(\d+)`)

func (s *server) audience(ctx context.Context) (a audience, err error) {
	stats, err := s.client.Info(ctx, "stats").Result()
	if err != nil {
		return a, err
	}
	a.subscriptions = int(number(fields(stats)["tracking_total_items"]))
	a.rejected = int(number(fields(stats)["rejected_connections"]))

	list, err := s.client.ClientList(ctx).Result()
	for client := range strings.Lines(list) {
		if strings.Contains(client, " name="+bystander+" ") {
			continue
		}
		a.connections++
		for _, match := range subscriptionCount.FindAllStringSubmatch(client, -1) {
			a.subscriptions += int(number(match[1]))
		}
	}
	return a, err
}

// audience sums those of the servers.
func (d deployment) audience(ctx context.Context) (sum audience, err error) {
	for _, s := range d {
		a, err := s.audience(ctx)
		if err != nil {
			return sum, err
		}
		sum.connections += a.connections
		sum.subscriptions += a.subscriptions
		sum.rejected += a.rejected
	}
	return sum, nil
}
