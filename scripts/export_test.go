package scripts

import "strings"

// OperationsAlone returns the source of Locks without plain.lua and busy.lua.
func OperationsAlone() string {
	const everyOperation = "local needed = setmetatable({}, { __index = function() return true end })\n"
	operations := Locks.Source[strings.Index(Locks.Source, expand("serve.lua")):]
	return expand("call.lua") + expand("basics.lua") + everyOperation + operations
}

// Tiered returns the source of Locks, which sets the variable tier to 2 when a call gets past
// plain.lua, and to 3 when it gets past busy.lua.
func Tiered() string {
	basics, serve := expand("basics.lua"), expand("serve.lua")
	return strings.NewReplacer(basics, "tier = 2\n"+basics, serve, "tier = 3\n"+serve).Replace(Locks.Source)
}
