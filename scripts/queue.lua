-- The queue is a sorted set. A waiting process has a place of up to three members:
--
--   <process>   scored by its position
--   ~<process>  scored by minus the time at which it counts as dead
--   #<process>  if it is an heir, scored by minus half of its serial, which is even
--
-- Only positions are positive, and only the deaths of live processes lie below
-- minus the time. Format 1 counts on both, which is why the serial is halved.

-- A member that asks for a notice to the holders when a process joins.
local ALERT = '~watched'

-- A member scored by minus the time at which Redisson's head start ends: see redisson.lua.
local HEAD_START = '~redisson'

-- Makes a queue last at least so long, and a little longer, which spares the next calls a write.
local function keep_queue(queue, ttl)
  if redis.call('PTTL', queue) < ttl then
    redis.call('PEXPIRE', queue, digits(ttl + 100))
  end
end

local function ms_until(moment)
  return math.ceil((moment - now()) / 1000)
end

-- Returns the ms for which a member has yet to live.
local function life_of(r, member)
  local score = redis.call('ZSCORE', r.queue, member)
  return score and math.max(0, ms_until(-score)) or 0
end

-- Returns how many live processes are in the queue.
local function waiting(r)
  return redis.call('ZCOUNT', r.queue, '-inf', digits(-now() - 1)) - (life_of(r, HEAD_START) > 0 and 1 or 0)
end

local function leave(r, who, also, more)
  redis.call('ZREM', r.queue, who, '~' .. who, '#' .. who, also or who, more or who)
end

-- Returns the first live process, the ms for which its place has yet to live, and
-- whether dead ones were dropped to reach it.
local function head_of_queue(r)
  local pruned = false
  while true do
    local head = redis.call('ZRANGEBYSCORE', r.queue, '(0', '+inf', 'LIMIT', '0', '1')[1]
    if not head then
      return nil
    end
    local life = life_of(r, '~' .. head)
    if life > 0 then
      return head, life, pruned
    end
    leave(r, head)
    pruned = true
  end
end

-- Returns the process whose stake a field is. A bar has none, nor has another kind of client.
local function process_of(field)
  return field and string.match(field, '^(actorlock/.*):[%d/]+$')
end

-- A notice tells the process of a stake to ask about the lock. It is never sharded:
-- one channel serves all slots.
local function notify(r, field)
  local who = process_of(field)
  if who then
    redis.pcall('PUBLISH', who, r.lock)
  end
end

local function wake(r, who, message)
  redis.pcall(publish, r.queue .. ':' .. who, message or '0')
end

-- Makes the queue, and all in it, last no longer than this process's patience. A clock that
-- steps back prolongs every place, and brings back the dead that had yet to be dropped.
-- Each of those would keep everyone out for the length of the step.
--
-- A live process is woken to restate its place, and is no heir until it has. Otherwise:
--   1. W's place is cut from an hour to a second.
--   2. The key is handed to W for that second.
--   3. W counts on the hour that it asked for.
local function cut_places(r)
  local death = digits(-(now() + r.patience * 1000))
  for _, member in ipairs(redis.call('ZRANGEBYSCORE', r.queue, '-inf', '(' .. death)) do
    local who = string.match(member, '^~(.*)')
    if who then
      redis.call('ZADD', r.queue, death, member)
      redis.call('ZREM', r.queue, '#' .. who)
      if who ~= process and member ~= HEAD_START then
        wake(r, who)
      end
    end
  end
  redis.call('PEXPIRE', r.queue, digits(r.patience))
end

-- Puts or keeps this process in the queue for r.patience, and returns its position
-- as text. Without r.position it goes to the back. If they have asked for it, a notice
-- goes to the processes of holder, the field that has the lock, and of shares, a list of fields.
--
-- The life and the serial are always written together. So a late copy of an
-- earlier acquire may shorten the life, but then the key is handed over under
-- that copy's serial, which the process no longer accepts.
local function join(r, holder, shares)
  -- Only its own place shows a step of the clock, since another may have asked for longer.
  if r.position and life_of(r, '~' .. process) > r.patience + LEEWAY then
    cut_places(r)
  end
  local last = not r.position and tonumber(redis.call('ZRANGE', r.queue, '-1', '-1', 'WITHSCORES')[2] or 0) or 0
  local position, death = digits(r.position or math.max(now(), last + 1)), digits(-(now() + r.patience * 1000))
  if r.heir then
    redis.call('ZADD', r.queue, position, process, death, '~' .. process, digits(-r.serial / 2), '#' .. process)
  else
    redis.call('ZADD', r.queue, position, process, death, '~' .. process)
    redis.call('ZREM', r.queue, '#' .. process)
  end
  keep_queue(r.queue, r.patience)
  -- If it has come in behind another, that one has told the holders.
  if last <= 0 and redis.call('ZREM', r.queue, ALERT) == 1 then
    notify(r, holder)
    for _, field in ipairs(shares or {}) do
      notify(r, field)
    end
  end
  return position
end
