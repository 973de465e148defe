package link

import (
	"context"
	"errors"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// A seed is one of the addresses in the URL. A new session has only those to go by.

// waitForSeeds is how long a new session waits for a silent seed whose answer could decide.
const waitForSeeds = 500 * time.Millisecond

var errTwoClusters = &errs.Fault{Err: errors.New("the URL's addresses lead equally to two Clusters"), Unsent: true}

// askOtherSeeds returns a layout of the Cluster that most seeds lead to, as [trust.Lead] counts them.
// The seed that answered first is not enough: it may be another Cluster's node, at the address of
// one of ours that has died, and the session would stay with it for good.
func (s *session) askOtherSeeds(ctx context.Context, first layoutReport) (layoutReport, error) {
	if _, isLent := s.link.source.(lentSource); isLent {
		return first, nil // its seeds are the nodes of one layout
	}
	answers := make(chan layoutReport, len(s.seeds))
	awaited := 0
	for _, addr := range s.seeds {
		node := s.node(addr)
		if node == first.from {
			continue
		}
		awaited++
		s.link.Go(func() {
			found, _ := node.askLayout(ctx) // one that gives no layout has no vote
			answers <- found
		})
	}

	reports := []layoutReport{first}
	layouts := []trust.Layout{first.layout}
	late := time.After(waitForSeeds)
	for {
		leader, lead := trust.Lead(layouts)
		if lead > awaited { // the seeds that have yet to answer cannot change the outcome
			return reports[leader], nil
		}
		if awaited == 0 {
			return layoutReport{}, errTwoClusters
		}
		select {
		case found := <-answers:
			awaited--
			if len(found.layout) > 0 {
				reports = append(reports, found)
				layouts = append(layouts, found.layout)
			}
		case <-late:
			awaited = 0
		}
	}
}
