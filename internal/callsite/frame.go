//go:build gc && (amd64 || arm64)

package callsite

import "unsafe"

// framePointer returns that of its caller.
func framePointer() unsafe.Pointer
