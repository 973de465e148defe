package actors

import (
	"github.com/actorlock/actorlock/actors/internal/lock"
	"github.com/actorlock/actorlock/internal/store"
)

// toggle starts or stops listening to a channel.
func (a *lockActor) toggle(channel store.Channel) {
	if r, unsubscribe := a.registry, a.unsubscribe[channel]; unsubscribe == nil {
		a.unsubscribe[channel] = r.store.Subscribe(a.key, channel, store.Waiter{
			Wake: func(handed int64) { a.send(lock.Woken{Inherited: handed}) },
			Deaf: func(deaf bool) { a.send(lock.Deafened{Channel: channel, Deaf: deaf}) },
		})
		r.subscriptions.Add(1)
	} else {
		a.unsubscribe[channel] = nil
		r.subscriptions.Add(-1)
		unsubscribe()
	}
}
