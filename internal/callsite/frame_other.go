//go:build !gc || !(amd64 || arm64)

package callsite

import "unsafe"

// framePointer returns nil, since Go keeps none here.
func framePointer() unsafe.Pointer { return nil }
