package actors

import (
	"github.com/actorlock/actorlock/actors/internal/lock"
	"github.com/actorlock/actorlock/internal/store"
)

// syncSubscription subscribes to a channel or unsubscribes, if the lock has changed its mind about it.
func (a *lockActor) syncSubscription(channel store.Channel) {
	wanted := a.lock.Listens(channel)
	subscribed := a.unsubscribe[channel] != nil
	switch {
	case wanted && !subscribed:
		a.startSubscription(channel)
	case subscribed && !wanted:
		a.stopSubscription(channel)
	}
}

func (a *lockActor) startSubscription(channel store.Channel) {
	a.unsubscribe[channel] = a.registry.store.Subscribe(a.key, channel, store.Waiter{
		Wake: func(inherited int64) { a.send(lock.Woken{Inherited: inherited}) },
		Deaf: func(deaf bool) { a.send(lock.Deafened{Channel: channel, Deaf: deaf}) },
	})
	a.registry.subscriptions.Add(1)
}

func (a *lockActor) stopSubscription(channel store.Channel) {
	unsubscribe := a.unsubscribe[channel]
	a.unsubscribe[channel] = nil
	a.registry.subscriptions.Add(-1)
	unsubscribe()
}

// subscribeToNoticesIfDue subscribes the whole process to notices, once this lock needs them.
// It returns when to look again, or Never.
func (a *lockActor) subscribeToNoticesIfDue(now lock.Instant) lock.Instant {
	if due := a.lock.NoticesDue(); due > now {
		return due
	}
	already := a.registry.hearsNotices.Swap(true)
	if !already {
		a.registry.store.SubscribeToNotices()
	}
	return lock.Never
}
