// Package feed keeps a process's subscriptions alive on a few connections.
//
// It never unsubscribes: if the server refuses that, as it does while it is busy
// or cannot save, rueidis panics on a goroutine of its own. A channel that nobody
// watches stays subscribed, and is called stale. Stale channels are shed by
// replacing their connection.
package feed
