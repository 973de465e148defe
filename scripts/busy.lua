-- Tier 2 serves the usual requests for a lock that our processes contend for: to pass it on,
-- to join the queue, and to take it as the first in line. queue.lua has the form of the queue.
--
-- pass and ask are the operations release and acquire, cut down to the common case. Each replies
-- as its operation would, or else changes nothing and returns nothing, which leaves the request
-- to that operation. They use only basics.lua, since to define the operations' functions would
-- cost a call as much as all its commands. So add no function, table, string operation or command.

local call = redis.call

-- Returns the ms for which a process's place has yet to live, which is at most 0 if it is dead.
local function place_life(queue, who)
  local death_score = call('ZSCORE', queue, '~' .. who)
  if not death_score then
    return 0
  end
  return math.ceil((-death_score - now()) / 1000)
end

-- Finishes a release whose key plain.lua has deleted, if the first in line is another process,
-- and alive. An heir inherits the key (see inheritance.lua), and any other process is woken.
local function pass(lock, queue, publish)
  local head = call('ZRANGEBYSCORE', queue, '(0', '+inf', 'LIMIT', '0', '1')[1]
  if not head or head == process then
    return
  end
  local life = place_life(queue, head)
  if life <= 0 then
    return
  end

  local message = '0' -- which only wakes
  local own_removed -- how many of this process's position and '~watched' were in the queue
  local heir_score = call('ZSCORE', queue, '#' .. head)
  if heir_score then
    local serial = digits(-2 * heir_score)
    take(lock, head .. ':' .. serial, '1', life)
    local removed = call('ZREM', queue, process, '~watched', head, '~' .. head, '#' .. head)
    own_removed = removed - 3 -- the heir's place had three members
    message = serial
  else
    own_removed = call('ZREM', queue, process, '~watched')
  end
  -- This is rare: a holder has a place only on a Redlock server that once refused it.
  if own_removed > 0 then
    call('ZREM', queue, '~' .. process, '#' .. process)
  end
  redis.pcall(publish, queue .. ':' .. head, message)
  return DONE
end

-- Serves the acquire of a process that will wait. It grants a free lock to the first in line. It
-- queues a process that is behind another of ours, whether that one holds the lock or waits for it.
--
-- position is text, or nil for a process that has none yet. r is the section's terms.
local function ask(lock, queue, owner, position, r)
  local wait = 0 -- the ms until whoever is in the way runs out
  local holder = '' -- the field that has the lock, if one has
  local value = '' -- of that field

  -- Find who is in the way, or grant the lock if nobody is.
  local ttl = call('PTTL', lock)
  if ttl == -1 or ttl > 2 ^ 30 then -- no expiry, or one so long that it may stand for none: the key is data
    return
  elseif ttl ~= -2 then -- the key exists
    local sample = redis.pcall('HRANDFIELD', lock, '2') or {} -- not all fields: the key may be a huge hash
    holder = sample[1]
    local is_exclusive = holder and not sample[2]
    if not is_exclusive or not string.find(holder, '^actorlock/') or string.find(holder, process, 1, true) then
      return
    end
    wait = ttl
    value = redis.pcall('HGET', lock, holder) -- only now, since another client's value may be huge
    if type(value) ~= 'string' then -- denied by an ACL
      value = ''
    end
  elseif not r.permits and not r.tokens then
    local head, second = unpack(call('ZRANGEBYSCORE', queue, '(0', '+inf', 'LIMIT', '0', '2'))
    if head == process then
      -- The second in line must be dropped if it is dead, and woken if it could sleep past this
      -- lease. The operation does that, and honors Redisson's head start.
      local life = r.ttl
      if second then
        life = place_life(queue, second)
      end
      if not position or life <= 0 or life > r.ttl or call('ZSCORE', queue, '~redisson') then
        return
      end
      local own_value = '1'
      if r.note then
        own_value = 'note:' .. r.note
      end
      take(lock, owner, own_value, r.ttl)
      call('ZREM', queue, process, '~' .. process, '#' .. process, '~watched')
      return DONE
    end
    local is_behind = head and (not position or position + 0 >= call('ZSCORE', queue, head) + 0)
    if is_behind then
      wait = place_life(queue, head)
    end
  end
  if wait <= 0 then
    return
  end

  -- Leave an unusual queue to the operation.
  local queue_ttl = call('PTTL', queue)
  if position and queue_ttl > r.patience + LEEWAY then -- the clock may have stepped back: see cut_places
    return
  end
  if queue_ttl ~= -2 then -- the queue exists
    local last_score = 0 -- positive if this process is about to join behind another
    if not position then
      last_score = (call('ZRANGE', queue, '-1', '-1', 'WITHSCORES')[2] or 0) + 0
    end
    if last_score >= now() then -- the clock has gone back
      return
    elseif last_score <= 0 and call('ZSCORE', queue, '~watched') then -- the holder has asked for an alert
      return
    end
  end

  -- Take or keep a place. The section's requests share r, so the first leaves there what all need.
  if not r.death_score then
    r.death_score = digits(-(now() + r.patience * 1000))
    r.queue_ttl = digits(r.patience + 100) -- as keep_queue does
    if not position then
      r.back_of_queue = digits(now())
    end
  end
  position = position or r.back_of_queue
  if r.heir then
    local serial = string.sub(owner, #process + 2)
    call('ZADD', queue, position, process, r.death_score, '~' .. process, digits(serial / -2), '#' .. process)
  else
    call('ZADD', queue, position, process, r.death_score, '~' .. process)
    call('ZREM', queue, '#' .. process)
  end
  if queue_ttl < r.patience then
    call('PEXPIRE', queue, r.queue_ttl)
  end
  return { REFUSED, 0, digits(wait + 1), position, holder, value }
end

-- The set of operations that still have requests to serve, or nil if every request has its reply.
local needed

-- Offers each request that plain.lua has left to pass or ask.
do
  local MINUS = 45 -- the byte
  local at = 1 -- where the section starts in ARGV
  local k = 1 -- where the request's keys start in KEYS
  local i = 1 -- the request's number in the call
  while ARGV[at] do
    local kind = ARGV[at]
    local count = ARGV[at + 1] + 0
    local first_owner = at + 3
    local keys_each = 2
    if string.byte(kind) == MINUS then
      keys_each = -kind
    end
    local r = nil -- the terms, which are decoded only if a request needs them

    for n = 0, count - 1 do
      local ok = true
      local reply = replies[i]
      if reply == nil then
        reply = DONE
      elseif unfinished[i] == QUEUE_REMAINS then
        ok, reply = pcall(pass, KEYS[k], KEYS[k + 1], kind)
      elseif not reply then
        if not r then
          r = cjson.decode(ARGV[at + 2])
        end
        if r.op == 'acquire' and r.patience and not (r.keep or r.resume or r.yields or r.deaf) then
          local owner = ARGV[first_owner + n]
          local position = r.positions and r.positions[n + 1]
          ok, reply = pcall(ask, KEYS[k], KEYS[k + 1], owner, position, r)
        end
      end

      if not ok then
        replies[i] = failure(reply)
      elseif reply then
        replies[i] = reply
      else
        needed = needed or {}
        if unfinished[i] then
          needed.release = true
        else
          needed[r.op] = true
        end
      end
      i = i + 1
      k = k + keys_each
    end
    at = first_owner + count
  end
end
