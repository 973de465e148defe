-- The queue is a sorted set. A waiting process has a place of up to three members:
--
--   <process>   scored by its position
--   ~<process>  scored by minus the time at which it counts as dead
--   #<process>  if it is an heir, scored by minus half of its serial, which is even
--
-- Only positions are positive, and only the deaths of live processes lie below
-- minus the time. Format 1 counts on both, which is why the serial is halved.

-- What starts every field of ours, and a pattern for the process whose stake a field is.
local OURS, STAKE = 'actorlock/', '^(actorlock/.*):[%d/]+$'

-- A member that asks for a notice to the holders when a process joins.
local WATCHED = '~watched'

-- A member scored by minus the time at which Redisson's head start ends: see redisson.lua.
local HEAD_START = '~redisson'

-- Returns the ms for which a member has yet to live.
local function life_of(r, member)
  local score = redis.call('ZSCORE', r.queue, member)
  return score and math.max(0, math.ceil((-score - now()) / 1000)) or 0
end

-- Returns the first process, dead or alive.
local function first_in_line(r)
  return redis.call('ZRANGEBYSCORE', r.queue, '(0', '+inf', 'LIMIT', '0', '1')[1]
end

-- Takes a process out of the queue, and any further members.
local function leave(r, who, ...)
  redis.call('ZREM', r.queue, who, '~' .. who, '#' .. who, ...)
end

-- Makes a queue last at least so long, and a little longer, which spares the next calls a write.
local function keep_queue(queue, ttl)
  if redis.call('PTTL', queue) < ttl then
    redis.call('PEXPIRE', queue, digits(ttl + 100))
  end
end

-- A notice tells the process of a stake to ask about the lock. A bar has no process, nor has
-- another kind of client. It is never sharded: one channel serves all slots.
local function notify(r, field)
  local who = field and string.match(field, STAKE)
  if who then
    redis.pcall('PUBLISH', who, r.lock)
  end
end

-- Puts or keeps this process in the queue for r.patience, and returns its position
-- as text. Without r.position it goes to the back. If they have asked for it, a notice
-- goes to the processes of holder, the field that has the lock, and of shares, a list of fields.
--
-- The life and the serial are always written together. So a late copy of an
-- earlier acquire may shorten the life, but then the key is handed over under
-- that copy's serial, which the process no longer accepts.
local function join(r, holder, shares)
  local last = not r.position and tonumber(redis.call('ZRANGE', r.queue, '-1', '-1', 'WITHSCORES')[2] or 0) or 0
  -- r serves all requests with the same terms, and so do these two.
  r.earliest, r.death = r.earliest or digits(r.position or now()), r.death or digits(-(now() + r.patience * 1000))
  local position, death = last < now() and r.earliest or digits(last + 1), r.death
  if r.heir then
    redis.call('ZADD', r.queue, position, process, death, '~' .. process, digits(-r.serial / 2), '#' .. process)
  else
    redis.call('ZADD', r.queue, position, process, death, '~' .. process)
    redis.call('ZREM', r.queue, '#' .. process)
  end
  keep_queue(r.queue, r.patience)
  -- If it has come in behind another, that one has told the holders.
  if last <= 0 and redis.call('ZREM', r.queue, WATCHED) == 1 then
    notify(r, holder)
    for _, field in ipairs(shares or {}) do
      notify(r, field)
    end
  end
  return position
end
