-- One call carries requests for many locks, and returns a reply for each, or
-- DONE alone if that is the reply to all.
--
-- ARGV[1]  PUBLISH or SPUBLISH
-- ARGV[2]  the calling process
--
-- The rest are runs of requests that have the same terms. A run has these arguments:
--   for plain.lua: the expiry of a plain acquire, 'free' for a plain release, else ''
--   how many requests it has
--   how many of KEYS each has: the lock, then its queue, then its fencing counter
--   the terms, as JSON. The file of each operation lists them. An absent term means none.
--   the serial of each request
--
-- Durations are milliseconds. Positions and times are microseconds on the server's clock.

local KEYS, ARGV = KEYS, ARGV
local publish, process = ARGV[1], ARGV[2]

local DONE, LOST, REFUSED, FOREIGN, NOT_A_LOCK, BAD_COUNTER, CROWDED, UNKNOWN_FORM = 1, 2, 3, 4, 5, 6, 7, 8

-- Both are by request. freed is set if plain.lua has removed the owner and could not
-- finish the release: to true, or to what came of announcing it.
local replies, freed = {}, {}

-- As RedissonChannel in layout.go.
local function redisson_channel(lock)
  if string.find(lock, '{', 1, true) then
    return 'redisson_lock__channel:' .. lock
  end
  return 'redisson_lock__channel:{' .. lock .. '}'
end
