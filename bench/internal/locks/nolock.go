package locks

import "context"

type noLock struct{}

func openNoLock(Settings) (Locker, error) { return noLock{}, nil }

func (noLock) Lock(context.Context, string) (Held, error) { return noLock{}, nil }
func (noLock) Unlock() error                              { return nil }
func (noLock) Close() error                               { return nil }
