-- What every request needs, unless plain.lua has served it.

-- The process that is calling, from the first owner. It is the same for all requests of a call.
local process = string.match(ARGV[4], '^(.*):')

-- Returns the reply to a request that has raised an error. The call's other requests go on.
local function failure(raised)
  if type(raised) == 'table' then
    return raised
  end
  return { err = tostring(raised) }
end

-- Returns a whole number as text. Every number goes to Redis through this: Lua's own conversion
-- rounds a time, an integer format overflows on a 32-bit server, and Redis 7.2 writes a round
-- number with an exponent, which its own commands then reject.
local function digits(n)
  return string.format('%.0f', n)
end

local time -- nil until now has read the clock

-- Returns the server's time in microseconds. It stays the same throughout a call.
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

-- Writes a field into a lock's key, and makes the key expire after ttl.
local function take(lock, field, value, ttl)
  redis.call('HSET', lock, field, value)
  local expires = redis.pcall('PEXPIRE', lock, digits(ttl))
  if type(expires) == 'table' then -- denied by an ACL: leave no lock that never expires
    redis.call('HDEL', lock, field)
    error(expires)
  end
end
