-- What every request needs, except the plain ones.

local process = string.match(ARGV[4], '^(.*):') -- the same for all requests of a call

-- Returns the reply of a request that has raised an error. The other requests go on.
local function failure(raised)
  return type(raised) == 'table' and raised or { err = tostring(raised) }
end

-- Every number goes to Redis through this. Lua's own conversion rounds a time, an
-- integer format overflows on a 32-bit server, and Redis 7.2 writes a round number
-- with an exponent, which its own commands then refuse.
local function digits(n)
  return string.format('%.0f', n)
end

local time
local function now()
  if not time then
    local parts = redis.call('TIME')
    time = parts[1] * 1000000 + parts[2]
  end
  return time
end

-- The ms by which a key or a place may outlast what its process now asks for, since some
-- calls run later than others. More is taken to mean that the clock has stepped back.
local LEEWAY = 1000

-- Writes an owner into a lock's key.
local function take(lock, field, value, ttl)
  redis.call('HSET', lock, field, value)
  local set = redis.pcall('PEXPIRE', lock, digits(ttl))
  if type(set) == 'table' then -- denied by an ACL: leave no lock that never expires
    redis.call('HDEL', lock, field)
    error(set)
  end
end
