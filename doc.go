// Package actorlock is the root of a distributed lock, read-write lock and semaphore
// for Go, on Redis or Valkey. It has no code of its own, only the examples that put
// several calls together.
//
// The API, with an example for each feature, is in package
// [github.com/actorlock/actorlock/manager]. A kit for testing code that uses it is in
// [github.com/actorlock/actorlock/manager/managertest].
package actorlock
