-- One call carries requests for many locks, and returns a reply for each, or
-- DONE alone if that is the reply to all.
--
-- ARGV is runs of requests that have the same terms. An argument costs Redis a third as
-- much as a command, so a run has only these:
--
--   its kind: for a plain release PUBLISH or SPUBLISH, for a plain acquire the expiry,
--     and else minus the number of KEYS that each request has
--   how many requests it has
--   the terms, as JSON. The file of each operation lists them. An absent term means none.
--     One alone differs by request: positions is a list of text, and each request's position is taken from it.
--   the owner of each request, "<process>:<serial>"
--
-- A request's KEYS are the lock, then its queue, then its fencing counter. A plain one has two.
-- Durations are milliseconds. Positions and times are microseconds on the server's clock.

local KEYS, ARGV = KEYS, ARGV

local DONE, LOST, REFUSED, FOREIGN, UNANNOUNCED = 1, 2, 3, 4, 5
local NOT_A_LOCK, BAD_COUNTER, CROWDED, UNKNOWN_FORM = 6, 7, 8, 9

-- Follows the outcome, where a stake was there but had been broken. Go tells that from an eviction.
local BROKEN = 2

-- Both are by request. freed is set if plain.lua has removed the owner and could not finish
-- the release: to KEY_REMAINS if the key is still there, to QUEUE_REMAINS if all that is left is to pass
-- it on, and else to the reply to its PUBLISH.
local replies, unfinished, KEY_REMAINS, QUEUE_REMAINS = {}, {}, 'remains', 'queued'

-- As RedissonChannel in layout.go.
local function redisson_channel(lock)
  if string.find(lock, '{', 1, true) then
    return 'redisson_lock__channel:' .. lock
  end
  return 'redisson_lock__channel:{' .. lock .. '}'
end
