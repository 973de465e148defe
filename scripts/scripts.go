// Package scripts holds the Lua that runs in Redis, and the layout of the keys
// and channels that it uses.
//
// Start at locks.lua. Each operation has a file of its own, which lists its
// terms and replies and says what a second run does.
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
	Source, SHA string
}

func link(file string) *Script {
	source := expand(file)
	sum := sha1.Sum([]byte(source))
	return &Script{Source: source, SHA: hex.EncodeToString(sum[:])}
}

// expand returns a file with those that it includes, and without comment lines.
func expand(file string) string {
	text, err := files.ReadFile(file)
	if err != nil {
		panic(err) // the names are constants, so every test would see it
	}
	var source strings.Builder
	for line := range strings.Lines(string(text)) {
		if included, ok := strings.CutPrefix(line, "--#include "); ok {
			source.WriteString(expand(strings.TrimSpace(included)))
		} else if !strings.HasPrefix(line, "--") {
			source.WriteString(line)
		}
	}
	return source.String()
}
