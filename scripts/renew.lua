-- Makes the owner's key last at least so long. It never shortens it.
--
-- KEYS[1]  the lock. With no second key, this runs while its slot is moving.
-- ARGV[1]  owner
-- ARGV[2]  expiry, in ms
-- ARGV[3]  '1' to put the key back if it is absent, else '0'
--
-- Replies  1 if the owner holds the key, else 0
--
-- A second or late run can only make that owner's key last longer.

local lock, owner = KEYS[1], ARGV[1]

local left = redis.call('PTTL', lock)
if left == -2 and ARGV[3] == '1' then
  redis.call('HSET', lock, owner, '1')
elseif redis.call('TYPE', lock).ok ~= 'hash' or redis.call('HEXISTS', lock, owner) == 0 then
  return 0
end
-- Always a write, so that a WAIT after it has something to confirm.
return redis.call('PEXPIRE', lock, math.max(left, tonumber(ARGV[2])))
