// Package alarm sleeps to within microseconds.
//
// On Linux an idle Go program waits in whole milliseconds. With time.Sleep, a library that keeps its
// process less busy would get a slower link and later arrivals.
package alarm
