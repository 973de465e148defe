-- acquire grants what is wanted, if there is room for it and nobody is ahead in the queue.
--
-- It first gives up whatever this process has under a lower serial and does not
-- keep. So it also ends a turn, and clears away the remains of a call whose
-- outcome is unknown.
--
-- Terms, beside those of stake.lua:
--   ttl       the expiry wanted
--   permits   the most wanted in all, if a share is wanted
--   least     the fewest that will do
--   limit     on the permits of all processes together
--   tokens    the most fencing tokens to reserve, with counter_ttl
--   resume    take the key from bar, past all waiters, or not at all
--   yields    wake the first in line even if this process's stake has lapsed by itself
--   patience  how long to stay in the queue if refused, with position and heir
--   deaf      the process will hear no wake, and times its next request by the queue
--
-- Replies  DONE alone, for {DONE, 0, 0, 0, 0}
--          {DONE, found, permits, first token, last token}
--          {REFUSED, FOREIGN or UNANNOUNCED, found, ms until it is worth asking again, position,
--           a field that is in the way or '', its value}, and then if it is deaf: how many
--           processes are ahead, and the first in line, or '' behind an exclusive holder
--          LOST, {LOST, BROKEN}, NOT_A_LOCK or CROWDED, which change nothing, or BAD_COUNTER
-- found is 1 if this process had a stake, and BROKEN if that was. Large numbers are text, since a 32-bit
-- miniredis cuts an integer short.
--
-- A second run finds its grant, and refreshes the expiry.

-- Redisson sends no word when a waiter gives up, so those who stand back for it ask this often.
local REDISSON_POLL = 100

-- Each shared request reads all the shares. Package wire has this number in an error.
local MAX_SHARERS = 4096

--#include counter.lua

-- The block ends at the present. One that ran ahead of the clock would be issued
-- again if the counter were lost.
local function reserve_tokens(r)
  local first, stored = now(), redis.call('GET', r.counter)
  if stored then
    local counter = string.match(stored, '^%d+$') and tonumber(stored)
    if not counter or counter >= 2 ^ 53 - 1 then
      return nil
    end
    first = math.max(counter + 1, now() - r.tokens + 1)
  end
  local last = math.max(first, now())
  set_counter(r, last)
  return first, last
end

local function grant(r, key, found, permits)
  local first, last = 0, 0
  if r.tokens then
    first, last = reserve_tokens(r)
    if not first then
      return BAD_COUNTER
    end
  end
  if r.permits then
    write_share(r, key, permits, r.ttl)
  elseif key.serial then
    renew_for(r, key, r.ttl)
  elseif key.holder then -- the bar of a transfer
    replace_holder(r, key, r.owner, r.ttl)
  else
    if key.lapsed[1] then
      redis.call('DEL', r.lock)
    end
    take(r.lock, r.owner, value_of(r.note), r.ttl)
  end
  return { DONE, found, permits, digits(first), digits(last) }
end

-- Returns the permits for which there is room, or nil and the ms until there may be.
local function room(r, key)
  if not is_taken(key) then
    return r.permits and math.min(r.permits, r.limit or r.permits) or 0
  elseif key.holder or not r.permits then
    return nil, key.ttl
  end
  local permits = math.min(r.permits, (r.limit or math.huge) - key.used)
  if permits < (r.least or 0) then
    return nil, math.min(ms_until(key.soonest), key.ttl)
  elseif r.patience and redisson_listens(r.lock) then -- or overlapping shares would keep it out for ever
    return nil, REDISSON_POLL
  end
  return permits
end

-- Cuts the permits to an equal part of the free ones, if other processes wait. Those
-- that are granted together come back together. Were the first in line to take them
-- all, the same process could get the large batch in every round.
local function fair_part(r, key, permits)
  local least = r.least or 0
  if not r.limit or permits <= least then
    return permits
  end
  local free = r.limit - key.used - (key.share and key.share.permits or 0)
  return math.max(least, math.min(permits, (r.keep_permits or 0) + math.ceil(free / (waiting(r) + 1))))
end

function operations.acquire(r)
  if r.keep or r.resume or r.yields then
    begin_writing(r)
  end
  local key = open(r)
  local found = key.serial and (key.serial > 0 and 1 or BROKEN) or 0
  local had = key.share and key.share.permits or 0
  if r.permits and not key.share and not r.keep and key.others[MAX_SHARERS] then
    return CROWDED
  elseif key.serial and key.serial > r.serial then
    return { REFUSED, 0, 0, 0, '', '' }
  elseif key.serial == r.serial and (not r.keep or had > r.keep_permits) then
    return grant(r, key, 1, had)
  elseif r.resume then
    if key.holder ~= r.stand_in then
      return LOST
    end
    leave_with_grant(r, not is_taken(key))
    return grant(r, key, 0, 0)
  end

  local gave = false
  if r.keep then
    if not keep_share(r, key) then
      return lost(key)
    end
    gave = key.share.permits < had
  elseif key.serial then
    gave = true
    give_up(r, key)
  end

  if key.data then
    return NOT_A_LOCK
  end
  local permits, wait = room(r, key)
  -- While another of our processes has the lock, it does not matter who is first.
  local head, life, pruned
  if not is_ours(key.holder) or r.yields then
    head, life, pruned = head_of_queue(r)
  end
  local first = not head or head == process or (r.position and r.position < tonumber(redis.call('ZSCORE', r.queue, head)))
  local outcome = REFUSED
  if key.holder and not is_ours(key.holder) then
    redis.call('ZREM', r.queue, HEAD_START) -- it has been used
    if first then
      outcome = key.unknown and UNANNOUNCED or FOREIGN
    end
  elseif permits and first then
    wait = r.patience and life_of(r, HEAD_START) or 0
    if wait == 0 then
      leave_with_grant(r, not is_taken(key))
      return grant(r, key, found, fair_part(r, key, permits))
    end
  elseif permits then
    wait = life
  end

  if not r.patience then -- joining writes anyway
    begin_writing(r)
  end
  if not first and (gave or pruned or r.yields) then
    pass_on(r, head, life, key.vacant)
  end
  local position = r.patience and join(r, key.holder or key.share and key.share.field, key.others) or digits(r.position or 0)
  local blocking_field = not permits and (key.holder or key.others[1] or key.share.field) or ''
  -- A key lives through the millisecond in which its PTTL is 0.
  local refusal = { outcome, found, digits(math.max(wait, 0) + 1), position, blocking_field, value_in(r, blocking_field) }
  if r.deaf then
    table.insert(refusal, redis.call('ZCOUNT', r.queue, '(0', '(' .. position))
    table.insert(refusal, key.holder and '' or head or process)
  end
  return refusal
end
