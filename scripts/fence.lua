-- Raises the fencing counter to the last token that a Redlock holder will use,
-- provided that it still holds the lock here.
--
-- KEYS[1]  the lock
-- KEYS[2]  the fencing counter
-- ARGV[1]  owner
-- ARGV[2]  token
--
-- Replies  1 if the owner holds the key, else 0
--
-- A second or late run never lowers the counter.

local lock, counter = KEYS[1], KEYS[2]

if redis.call('TYPE', lock).ok ~= 'hash' or redis.call('HEXISTS', lock, ARGV[1]) == 0 then
  return 0
end
local token = math.max(tonumber(ARGV[2]), tonumber(redis.call('GET', counter) or 0))
redis.call('SET', counter, string.format('%d', token))
return 1
