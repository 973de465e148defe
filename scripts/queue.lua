-- The queue is a sorted set. A waiting process has a place of up to three members:
--
--   <process>   scored by its position
--   ~<process>  scored by minus the time at which it counts as dead
--   #<process>  if it is an heir, scored by minus half of its serial, which is even
--
-- Scripts tell the members apart by their scores. Only positions are positive. Only the deaths of
-- live processes lie below minus the present time, since only those are in the future.
--
-- A serial is a time too, on the process's clock, so minus the whole of it could pass for such a
-- death. Half of it cannot. That matters to the scripts of the first release, which know no heirs
-- and may share this queue: see "format 1" in docs/how-it-works.md.

-- A member by which a holder asks for an alert: the next process to join sends the holders a notice.
local ALERT = '~watched'

-- A member scored by minus the time at which Redisson's head start ends: see redisson.lua.
local HEAD_START = '~redisson'

-- Makes a queue last for ttl at least. It adds a little, which spares the next calls a write.
local function keep_queue(queue, ttl)
  if redis.call('PTTL', queue) < ttl then
    redis.call('PEXPIRE', queue, digits(ttl + 100))
  end
end

local function ms_until(moment)
  return math.ceil((moment - now()) / 1000)
end

-- Returns the ms left to a member that is scored by minus the time of its end, or 0.
local function life_of(r, member)
  local score = redis.call('ZSCORE', r.queue, member)
  if not score then
    return 0
  end
  return math.max(0, ms_until(-score))
end

-- Returns how many live processes are in the queue.
local function waiting(r)
  local live = redis.call('ZCOUNT', r.queue, '-inf', digits(-now() - 1))
  if life_of(r, HEAD_START) > 0 then -- it is scored like a live process, and was counted
    return live - 1
  end
  return live
end

-- Removes a process's place, and up to two other members. Where one of those is not given, the
-- process is named again, which does no harm.
local function leave(r, who, also, more)
  redis.call('ZREM', r.queue, who, '~' .. who, '#' .. who, also or who, more or who)
end

-- Returns the first live process, the ms for which its place has yet to live, and
-- whether dead ones were dropped to reach it. It returns nil if nobody waits.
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

-- Returns the process whose stake a field is. A stand-in has none, nor has another kind of client.
local function process_of(field)
  return field and string.match(field, '^(actorlock/.*):[%d/]+$')
end

-- Sends a notice to the process whose stake a field is, which then asks about the lock. A notice
-- is never sharded: one channel serves all slots.
local function notify(r, field)
  local who = process_of(field)
  if who then
    redis.pcall('PUBLISH', who, r.lock)
  end
end

-- Tells a waiting process to ask again, or with a message, the serial under which it has inherited.
local function wake(r, who, message)
  redis.pcall(publish, r.queue .. ':' .. who, message or '0')
end

-- Makes the queue, and all in it, last no longer than this process's patience. A clock that
-- steps back prolongs every place, and brings back the dead that had yet to be dropped.
-- Each of those would keep everyone out for the length of the step.
--
-- A live process is woken to restate its place, and is no heir until it has. Otherwise:
--   1. W's place is cut from an hour to a second.
--   2. W inherits the key for that second.
--   3. W counts on the hour that it asked for.
local function cut_places(r)
  local death_score = digits(-(now() + r.patience * 1000))
  local too_long = redis.call('ZRANGEBYSCORE', r.queue, '-inf', '(' .. death_score)
  for _, member in ipairs(too_long) do
    local who = string.match(member, '^~(.*)')
    if who then
      redis.call('ZADD', r.queue, death_score, member)
      redis.call('ZREM', r.queue, '#' .. who)
      if who ~= process and member ~= HEAD_START then
        wake(r, who)
      end
    end
  end
  redis.call('PEXPIRE', r.queue, digits(r.patience))
end

-- Puts or keeps this process in the queue for r.patience, and returns its position as text.
-- Without r.position it goes to the back. If an alert was asked for, all who hold key get a notice.
--
-- The life and the serial are always written together. So a late copy of an
-- earlier acquire may shorten the life, but then the key is inherited under
-- that copy's serial, which the process no longer accepts.
local function join(r, key)
  local position
  local last_score = 0 -- positive if this process joins behind another
  if r.position then
    -- Only its own place shows a step of the clock, since another may have asked for longer.
    if life_of(r, '~' .. process) > r.patience + LEEWAY then
      cut_places(r)
    end
    position = digits(r.position)
  else
    last_score = tonumber(redis.call('ZRANGE', r.queue, '-1', '-1', 'WITHSCORES')[2] or 0) or 0
    position = digits(math.max(now(), last_score + 1))
  end

  local death_score = digits(-(now() + r.patience * 1000))
  if r.heir then
    local heir_score = digits(-r.serial / 2)
    redis.call('ZADD', r.queue, position, process, death_score, '~' .. process, heir_score, '#' .. process)
  else
    redis.call('ZADD', r.queue, position, process, death_score, '~' .. process)
    redis.call('ZREM', r.queue, '#' .. process)
  end
  keep_queue(r.queue, r.patience)

  if last_score > 0 then -- the process ahead has told the holders
    return position
  end
  local alerts = redis.call('ZREM', r.queue, ALERT)
  if alerts == 1 then
    notify(r, key.holder or (key.share and key.share.field))
    for _, field in ipairs(key.others) do
      notify(r, field)
    end
  end
  return position
end
