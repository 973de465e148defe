// Package recipes has code to copy into your own program: one job in each file.
// docs/recipes.md explains them. It is not an API, and may change at any time.
//
//	leader.go     elect one leader
//	worker.go     handle a queue's tasks, one at a time for each customer
//	shards.go     spread shards evenly over the processes
//	owned.go      lock for a client's id, and unlock from any process
//	shutdown.go   shut a service down, and send an alert at most once an hour
package recipes
