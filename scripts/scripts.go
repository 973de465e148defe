// Package scripts holds the Lua that runs in Redis, and the layout of the keys
// and channels that it uses.
//
// Start at locks.lua, and then read call.lua. Each operation has a file of its own,
// which lists its terms and replies and says what a second run does.
//
//	locks.lua, admin.lua  the two main scripts, which include the files below
//	call.lua              the form of a call, and what the tiers leave for each other
//	plain.lua             tier 1: locks that nobody else wants
//	basics.lua, busy.lua  tier 2: the usual requests for a contended lock
//	serve.lua             tier 3: gives each remaining request to its operation
//	key.lua, stake.lua    reading a lock's key, and changing a process's part of it
//	queue.lua             the queue of waiting processes
//	inheritance.lua       passing a lock on to the first of them
//	redisson.lua          Redisson's waiters, which do not queue
//	counter.lua           the fencing counter
//	ping.lua, sweep.lua   two small scripts that stand alone
//
// The operations of locks.lua are acquire, renew, release, fence and check. Those of
// admin.lua are status, parties and remove. layout.go and pool.go name the keys and
// channels, and slot.go finds their Cluster slots.
//
// It is not part of actorlock's API, and may change in any release. What it
// stores in Redis is a stable format.
package scripts

import (
	"crypto/sha1"
	"embed"
	"encoding/hex"
	"strings"
)

//go:embed *.lua
var files embed.FS

var (
	// Locks takes, keeps and frees locks.
	Locks = link("locks.lua")
	// Admin looks at locks and breaks them.
	Admin = link("admin.lua")
	// Ping fails where the others would, and leaves nothing.
	Ping = link("ping.lua")
	// Sweep frees what Redis keeps for tracking keys that are absent.
	Sweep = link("sweep.lua")
)

// A Script is Lua source with the digest that EVALSHA knows it by.
type Script struct {
	Source string // with all includes expanded
	SHA    string // of Source, in hex
}

// link builds the script whose main file is given.
func link(file string) *Script {
	source := expand(file)
	sum := sha1.Sum([]byte(source))
	return &Script{Source: source, SHA: hex.EncodeToString(sum[:])}
}

// expand returns a file's text, with each line "--#include name" replaced by that file, and
// without the lines that are only a comment.
func expand(file string) string {
	text, err := files.ReadFile(file)
	if err != nil {
		panic(err) // the names are constants, so every test would see it
	}
	var source strings.Builder
	for line := range strings.Lines(string(text)) {
		unindented := strings.TrimLeft(line, " ")
		if included, ok := strings.CutPrefix(unindented, "--#include "); ok {
			source.WriteString(expand(strings.TrimSpace(included)))
		} else if !strings.HasPrefix(unindented, "--") {
			source.WriteString(line)
		}
	}
	return source.String()
}
