// Package feed keeps a process's subscriptions alive on a few connections.
//
// A [Subscriber] assigns each subscription to a feed, which is one goroutine with one connection to
// one primary. A channel is active once the feed has subscribed to it on that connection.
//
// A feed never unsubscribes: if the server answers that with an error, as it does while it is busy
// or cannot save, rueidis panics on a goroutine of its own. So a channel that nobody listens to any
// more stays subscribed, and is called stale. Stale channels are shed by replacing their connection.
//
// Start at subscriber.go, and go on to feed.go.
//
//	subscriber.go    The API, and which feed carries which subscription
//	subscription.go  One listener's interest in one channel
//	feed.go          A feed's loop: subscribe, confirm, retry, and end
//	connection.go    The pub/sub commands
//	shed.go          When and how stale channels are shed
//	linger.go        How long an idle feed keeps its connection
//	tracking.go      Keys that serve as channels, through CLIENT TRACKING
//	sweep.go         Freeing the tracking entries of absent keys
package feed
