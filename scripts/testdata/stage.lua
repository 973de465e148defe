-- Runs a script on a clock that the test sets, and reports what it did. stage_test.go drives it.
--
-- Every command reaches the server, but for time. A key that expires gets a real expiry of a
-- day, so that the server still decides what clears one. Its deadline is kept in DEADLINES.
--
-- ARGV[1]  the time, in microseconds
-- ARGV[2]  the commands that the user may not run, each between spaces
-- Replies  {the script's reply, its messages, its commands, the bytes that they read, its tier}

local server, DEADLINES, DAY = redis, 'stage:deadlines', '86400000'
local clock, denied = ARGV[1] + 0, ARGV[2]
local clock_ms = math.floor(clock / 1000)
local messages, commands, bytes_read, tier = {}, {}, 0, 1

local function text(n)
  return string.format('%.0f', n)
end

local function size_of(reply)
  if type(reply) ~= 'table' then
    return #tostring(reply)
  end
  local size = 0
  for _, part in ipairs(reply) do
    size = size + size_of(part)
  end
  return size
end

local function expire(key, ttl)
  if not string.find(ttl, '^%d+$') or ttl == '0' then -- the server refuses it, or deletes the key
    return server.pcall('PEXPIRE', key, ttl)
  end
  local reply = server.pcall('PEXPIRE', key, DAY)
  if reply == 1 then
    server.pcall('HSET', DEADLINES, key, text(clock_ms + ttl))
  end
  return reply
end

local function run(command, key, ...)
  if string.find(denied, ' ' .. command .. ' ', 1, true) then
    return { err = 'NOPERM this user may not run ' .. command }
  elseif command == 'TIME' then
    return { text(math.floor(clock / 1e6)), text(clock % 1e6) }
  elseif command == 'PEXPIRE' then
    return expire(key, ...)
  elseif command == 'PTTL' then
    local ttl = server.call('PTTL', key)
    return ttl < 0 and ttl or server.call('HGET', DEADLINES, key) - clock_ms
  elseif command == 'SET' and select(2, ...) == 'PX' then
    local reply = server.pcall('SET', key, (...))
    expire(key, select(3, ...))
    return reply
  elseif command == 'PUBLISH' or command == 'SPUBLISH' then
    table.insert(messages, table.concat({ command, key, ... }, ' '))
  end
  return server.pcall(command, key, ...)
end

local redis = setmetatable({}, { __index = server })

function redis.pcall(...)
  for _, argument in ipairs({ ... }) do
    assert(type(argument) == 'string', 'a command was given a number, which some servers write with an exponent')
  end
  local command, key = ...
  table.insert(commands, command .. ' ' .. (key or ''))
  local reply = run(...)
  bytes_read = bytes_read + size_of(reply)
  return reply
end

function redis.call(...)
  local reply = redis.pcall(...)
  if type(reply) == 'table' and reply.err then
    error(reply)
  end
  return reply
end

local ARGV = { unpack(ARGV, 3) }
local reply = (function()
--#script
end)()
return { reply, messages, commands, bytes_read, tier }
