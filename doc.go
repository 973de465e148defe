// Package actorlock is the root of an embedded, actor-style distributed lock
// manager for Redis. It holds only the examples.
//
// The API is in package [github.com/actorlock/actorlock/manager], and a kit
// for testing code that uses it is in
// [github.com/actorlock/actorlock/manager/managertest].
package actorlock
