-- Included by acquire, release, status and force.
--
-- KEYS[1]  the lock: a hash with one field, "<process>:<serial>", and an expiry
-- KEYS[2]  the queue: a sorted set with two members for each waiting process,
--            <process>   scored by its ticket, and
--            ~<process>  scored by minus the time at which it counts as dead
-- ARGV[1]  PUBLISH or SPUBLISH
-- ARGV[2]  Redisson's channel, or '' if it is out of reach
-- ARGV[3]  the head start of a Redisson waiter, in ms
--
-- Tickets and times are microseconds on the server's clock. Lua's tostring
-- and .. would round them.

local lock, queue = KEYS[1], KEYS[2]
local publish, redisson_channel = ARGV[1], ARGV[2]

-- A member of the queue, scored like a time of death: when the head start ends.
local HEAD_START = '~redisson'

local time
local function now()
  if not time then
    local parts = redis.call('TIME')
    time = parts[1] * 1000000 + parts[2]
  end
  return time
end

-- Returns who holds the lock, or nil. A string may be a secret and not a lock,
-- so it is known by a digest. Any other key is known by its type.
local function holder_of_lock()
  local fields = redis.pcall('HKEYS', lock)
  if not fields.err then
    return fields[1]
  end
  local kind = redis.call('TYPE', lock).ok
  if kind == 'hash' then
    error(fields)
  end
  if kind == 'string' then
    return 'string/' .. redis.sha1hex(redis.call('GETRANGE', lock, 0, 255))
  end
  return kind
end

-- Returns the serial in holder, if holder belongs to process.
local function serial_of(holder, process)
  if holder and string.sub(holder, 1, #process + 1) == process .. ':' then
    return tonumber(string.sub(holder, #process + 2))
  end
end

local function take(owner, ttl)
  redis.call('HSET', lock, owner, '1')
  local set = redis.pcall('PEXPIRE', lock, ttl)
  if type(set) == 'table' then -- denied by an ACL: leave no lock that never expires
    redis.call('DEL', lock)
    error(set)
  end
end

local function keep_queue(ms)
  if redis.call('PTTL', queue) < ms then
    redis.call('PEXPIRE', queue, ms)
  end
end

-- Returns the ms for which a member has yet to live.
local function life_of(member)
  local score = redis.call('ZSCORE', queue, member)
  return score and math.max(0, math.ceil((-tonumber(score) - now()) / 1000)) or 0
end

-- Puts or keeps process in the queue for patience ms, and returns its ticket.
-- With a ticket of 0 it keeps its place, or else goes to the back.
local function join(process, ticket, patience)
  if ticket == 0 then
    ticket = tonumber(redis.call('ZSCORE', queue, process) or 0)
  end
  if ticket == 0 then
    local last = redis.call('ZRANGE', queue, '-1', '-1', 'WITHSCORES')[2]
    ticket = math.max(now(), tonumber(last or 0) + 1)
  end
  redis.call('ZADD', queue, ticket, process, -(now() + patience * 1000), '~' .. process)
  keep_queue(patience)
  return ticket
end

local function leave(process)
  redis.call('ZREM', queue, process, '~' .. process)
end

-- Returns the first live process, its ticket, its life in ms, and whether dead
-- ones were dropped to reach it.
local function head_of_queue()
  local pruned = false
  while true do
    local head = redis.call('ZRANGEBYSCORE', queue, '(0', '+inf', 'WITHSCORES', 'LIMIT', '0', '1')
    if not head[1] then
      return nil
    end
    local life = life_of('~' .. head[1])
    if life > 0 then
      return head[1], tonumber(head[2]), life, pruned
    end
    leave(head[1])
    pruned = true
  end
end

-- Messages only speed things up, so a user without channel rights gets no error.
local function send(command, channel)
  local heard = redis.pcall(command, channel, '0')
  return type(heard) == 'number' and heard > 0
end

local function wake(process)
  send(publish, queue .. ':' .. process)
end

local function redisson_listens()
  local counts = redis.pcall('PUBSUB', 'NUMSUB', redisson_channel)
  return (counts[2] or 0) > 0
end

-- Redisson's waiters do not queue, and would lose every race to a process that
-- is already here. So they get a head start.
local function yield_to_redisson(listening)
  local head_start = tonumber(ARGV[3])
  if listening and head_start > 0 then
    redis.call('ZADD', queue, -(now() + head_start * 1000), HEAD_START)
    keep_queue(head_start)
  end
end

-- Tells Redisson's waiters of a release.
local function announce()
  if redisson_channel == '' then
    return
  end
  local heard = send(publish, redisson_channel)
  if publish == 'PUBLISH' then
    heard = heard and redisson_listens() -- a pattern subscriber is only watching
  elseif redisson_listens() then -- a Redisson with sharding turned off
    heard = send('PUBLISH', redisson_channel)
  end
  yield_to_redisson(heard)
end
