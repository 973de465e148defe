// Package scripts holds the Lua that runs in Redis, and the layout of the keys
// and channels that it uses.
//
// It is not part of actorlock's API, and may change in any release. What it
// stores in Redis is a stable format.
package scripts

import (
	"crypto/sha1"
	_ "embed"
	"encoding/hex"
	"strings"
)

var (
	//go:embed common.lua
	common string
	//go:embed acquire.lua
	acquire string
	//go:embed release.lua
	release string
	//go:embed renew.lua
	renew string
	//go:embed fence.lua
	fence string
	//go:embed status.lua
	status string
	//go:embed force.lua
	force string
)

// The scripts. Each file lists its keys, arguments and replies.
var (
	Acquire = link(acquire)
	Release = link(release)
	Status  = link(status)
	Force   = link(force)
	Renew   = link(renew)
	Fence   = link(fence)
)

// A Script is Lua source with the digest that EVALSHA knows it by.
type Script struct {
	Source, SHA string
}

func link(file string) *Script {
	source := strings.Replace(file, "--#include common.lua", common, 1)
	sum := sha1.Sum([]byte(source))
	return &Script{Source: source, SHA: hex.EncodeToString(sum[:])}
}
