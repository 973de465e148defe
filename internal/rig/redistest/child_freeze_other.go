//go:build !unix

package redistest

func (*process) freeze() { panic("redistest: Freeze needs Unix signals") }

func (*process) thaw() { panic("redistest: Thaw needs Unix signals") }
