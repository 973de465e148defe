-- The usual requests for a lock that our processes take turns at: to pass it on, to join
-- the queue, and to take it as the first in line. queue.lua has the form of the queue.
--
-- Each is its operation cut down to the one common case. It replies as that would, or
-- changes nothing and returns nothing. They use only basics.lua, since to define the
-- operations' functions would cost a call as much as all its commands.

local call = redis.call

-- Returns the ms for which a process's place has yet to live, which is at most 0 if it is dead.
local function place_life(queue, who)
  local death = call('ZSCORE', queue, '~' .. who)
  return death and math.ceil((-death - now()) / 1000) or 0
end

local function pass(lock, queue, publish)
  local head = call('ZRANGEBYSCORE', queue, '(0', '+inf', 'LIMIT', '0', '1')[1]
  local life = head and head ~= process and place_life(queue, head) or 0
  if life <= 0 then
    return
  end
  local heir = call('ZSCORE', queue, '#' .. head)
  local serial = heir and digits(-2 * heir)
  local gone
  if heir then
    take(lock, head .. ':' .. serial, '1', life)
    gone = call('ZREM', queue, process, '~watched', head, '~' .. head, '#' .. head) - 3 -- the head's own
  end
  -- A holder has a place only on a Redlock server that once refused it.
  if (gone or call('ZREM', queue, process, '~watched')) > 0 then
    call('ZREM', queue, '~' .. process, '#' .. process)
  end
  redis.pcall(publish, queue .. ':' .. head, serial or '0')
  return DONE
end

-- The position is text, if there is one. The requests of a run share r, so it keeps what they all need.
local function ask(lock, queue, owner, position, r)
  local ttl, wait = call('PTTL', lock), 0
  local holder, value
  if ttl == -1 or ttl > 2 ^ 30 then -- so long an expiry may stand for none, and then the key is data
    return
  elseif ttl ~= -2 then
    local some = redis.pcall('HRANDFIELD', lock, '2') or {} -- the key may be a huge hash
    holder = not some[2] and some[1]
    if not holder or not string.find(holder, '^actorlock/') or string.find(holder, process, 1, true) then
      return
    end
    wait = ttl
    value = redis.pcall('HGET', lock, holder) -- only now, since another's value may be huge
  elseif not r.permits and not r.tokens then
    local head, next_up = unpack(call('ZRANGEBYSCORE', queue, '(0', '+inf', 'LIMIT', '0', '2'))
    if head == process then
      -- Whoever is next must be dropped if it is dead, and woken if it could sleep past this lease.
      local life = next_up and place_life(queue, next_up) or r.ttl
      if not position or life <= 0 or life > r.ttl or call('ZSCORE', queue, '~redisson') then
        return
      end
      take(lock, owner, r.note and 'note:' .. r.note or '1', r.ttl)
      call('ZREM', queue, process, '~' .. process, '#' .. process, '~watched')
      return DONE
    end
    local behind = head and (not position or position + 0 >= call('ZSCORE', queue, head) + 0)
    wait = behind and place_life(queue, head) or 0
  end
  if wait <= 0 then
    return
  end
  local queue_ttl = call('PTTL', queue)
  if position and queue_ttl > r.patience + LEEWAY then -- the clock may have stepped back: see cut_places
    return
  end
  if queue_ttl ~= -2 then
    local last = not position and call('ZRANGE', queue, '-1', '-1', 'WITHSCORES')[2] or 0
    -- Not the usual: a clock that has gone back, or a holder that wants a notice.
    if last + 0 >= now() or (last + 0 <= 0 and call('ZSCORE', queue, '~watched')) then
      return
    end
  end
  if not r.death then
    r.death, r.queue_ttl = digits(-(now() + r.patience * 1000)), digits(r.patience + 100)
    r.back = not position and digits(now())
  end
  position = position or r.back
  if r.heir then
    call('ZADD', queue, position, process, r.death, '~' .. process, digits(string.sub(owner, #process + 2) / -2), '#' .. process)
  else
    call('ZADD', queue, position, process, r.death, '~' .. process)
    call('ZREM', queue, '#' .. process)
  end
  if queue_ttl < r.patience then
    call('PEXPIRE', queue, r.queue_ttl)
  end
  return { REFUSED, 0, digits(wait + 1), position, holder or '', type(value) == 'string' and value or '' }
end

-- The set of operations that have requests left, if any has.
local needed
do
  local at, k, i = 1, 1, 0
  while ARGV[at] do
    local kind, count, r = ARGV[at], ARGV[at + 1] + 0, nil
    local keys = string.byte(kind) == 45 and -kind or 2 -- 45 is a minus
    for n = 1, count do
      i = i + 1
      local ok, reply = true, replies[i] == nil and DONE or replies[i]
      if unfinished[i] == QUEUE_REMAINS then
        ok, reply = pcall(pass, KEYS[k], KEYS[k + 1], kind)
      elseif not reply then
        r = r or cjson.decode(ARGV[at + 2])
        if r.op == 'acquire' and r.patience and not (r.keep or r.resume or r.yields or r.deaf) then
          ok, reply = pcall(ask, KEYS[k], KEYS[k + 1], ARGV[at + 2 + n], r.positions and r.positions[n], r)
        end
      end
      replies[i], k = ok and reply or not ok and failure(reply), k + keys
      if not replies[i] then
        needed = needed or {}
        needed[unfinished[i] and 'release' or r.op] = true
      end
    end
    at = at + 3 + count
  end
end
