//go:build !unix

package redistest

// Freeze panics on this system.
func (*Child) Freeze() { panic("redistest: Freeze needs Unix signals") }

// Thaw panics on this system.
func (*Child) Thaw() { panic("redistest: Thaw needs Unix signals") }
