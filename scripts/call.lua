-- One call carries requests for many locks. It returns a reply for each, or DONE alone if
-- that is the reply to all.
--
-- ARGV is a series of sections. A section is some requests that have the same terms. An
-- argument costs Redis a third as much as a command, so a section has only these:
--
--   ARGV[at]      its kind
--   ARGV[at + 1]  how many requests it has
--   ARGV[at + 2]  the terms, as JSON
--   ARGV[at + 3]  the owner of its first request, "<process>:<serial>", and then those of the rest
--
-- The kind lets plain.lua serve a section without decoding its terms:
--
--   kind                     the requests are         and the kind is also
--   "PUBLISH" or "SPUBLISH"  plain releases           the command that announces them
--   positive, as "30000"     plain acquires           the expiry to set
--   negative, as "-3"        not for plain.lua        minus the number of KEYS that each has
--
-- The file of each operation lists its terms. An absent term means none, zero or false. Only one
-- differs by request: positions is a list of text, with each request's position in the queue.
--
-- A request's KEYS are the lock, then its queue, then its fencing counter. A plain one has two.
-- Durations are milliseconds. Positions and times are microseconds on the server's clock.

-- Locals are faster to read than globals.
local KEYS = KEYS
local ARGV = ARGV

-- The outcomes that are store.Outcome in Go, which says what each means.
local DONE = 1
local LOST = 2
local REFUSED = 3
local FOREIGN = 4
local UNANNOUNCED = 5

-- The outcomes that package wire turns into errors.
local NOT_A_LOCK = 6
local BAD_COUNTER = 7
local CROWDED = 8
local UNKNOWN_FORM = 9

-- Follows the outcome in a reply, if the stake was there but had been broken. By this, Go tells
-- a break from an eviction.
local BROKEN = 2

-- replies[i] is how the call's i-th request stands:
--
--   nil            plain.lua has served it, and its reply is DONE (busy.lua fills that in)
--   false          it has no reply yet, and is left to the next tier
--   anything else  its reply: an outcome, a list that starts with one, or an error
local replies = {}

-- unfinished[i] is set if plain.lua has removed the owner of the i-th request, a release, but
-- must leave the rest to a later tier:
--
--   nil            it is no such release
--   KEY_REMAINS    the key is still there, or may be. Nothing has been announced.
--   QUEUE_REMAINS  the key is gone, and nobody heard that announced. It is yet to be passed on.
--   anything else  the key is gone, but Redisson may have waiters. This is the reply to the
--                  announcement: how many heard it, or an error.
local unfinished = {}
local KEY_REMAINS = 'remains'
local QUEUE_REMAINS = 'queued'

-- Returns the channel on which Redisson's waiters listen, as RedissonChannel in layout.go does.
local function redisson_channel(lock)
  if string.find(lock, '{', 1, true) then
    return 'redisson_lock__channel:' .. lock
  end
  return 'redisson_lock__channel:{' .. lock .. '}'
end
