package link

import (
	"context"
	"errors"
	"time"

	"github.com/actorlock/actorlock/internal/errs"
	"github.com/actorlock/actorlock/internal/store/trust"
)

// waitForSeeds is how long a new session waits for a silent seed whose answer could decide.
const waitForSeeds = 500 * time.Millisecond

var errTwoClusters = &errs.Fault{Unsent: true, Err: errors.New("the URL's addresses lead equally to two Clusters")}

// askOtherSeeds returns a layout of the Cluster that most seeds lead to. The first to answer
// may have the address of a node that has died, and a session would stay with it for good.
func (s *session) askOtherSeeds(ctx context.Context, first layoutReport) (layoutReport, error) {
	if _, lent := s.link.source.(lentSource); lent {
		return first, nil // its seeds are the nodes of one layout
	}
	answers := make(chan layoutReport, len(s.seeds))
	awaited := 0
	for _, addr := range s.seeds {
		if node := s.node(addr); node != first.from {
			awaited++
			s.link.Go(func() {
				found, _ := node.askLayout(ctx) // one that gives no layout has no vote
				answers <- found
			})
		}
	}
	reports, layouts := []layoutReport{first}, []trust.Layout{first.layout}
	late := time.After(waitForSeeds)
	for {
		switch index, lead := trust.Lead(layouts); {
		case lead > awaited:
			return reports[index], nil
		case awaited == 0:
			return layoutReport{}, errTwoClusters
		}
		select {
		case found := <-answers:
			awaited--
			if len(found.layout) > 0 {
				reports, layouts = append(reports, found), append(layouts, found.layout)
			}
		case <-late:
			awaited = 0
		}
	}
}
