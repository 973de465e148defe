-- acquire grants what is wanted, if there is room for it and nobody is ahead in the queue.
--
-- It first gives up whatever this process has under a lower serial and does not
-- keep. So it also ends a turn, and clears away the remains of a call whose
-- outcome is unknown.
--
-- Terms, beside those of stake.lua:
--   ttl       the expiry wanted
--   permits   the most permits wanted in all, if a share is wanted; 0 for a reader
--   least     the fewest permits that will do
--   limit     the most permits that all processes may have together
--   tokens    the most fencing tokens to reserve, with counter_ttl
--   resume    take the key from the owner stand_in, past all waiters, or not at all
--   yields    wake the first in line even if this process's stake has lapsed by itself
--   patience  how long to stay in the queue if refused, with position and heir
--   deaf      the process will hear no wake, and times its next request by the queue
--
-- Replies:
--   a grant    {DONE, found, permits, first token, last token}, or DONE alone if the rest are 0
--   a refusal  {REFUSED or FOREIGN or UNANNOUNCED, found, ms until it is worth asking again,
--               position, a field that is in the way or '', that field's value}
--              A deaf process gets two more: how many processes are ahead, and the first in line,
--              or '' behind an exclusive holder.
--   or else    LOST, {LOST, BROKEN}, NOT_A_LOCK or CROWDED, which change nothing, or BAD_COUNTER
--
-- found is 0 if this process had no stake, 1 if it had one, and BROKEN if it had a broken one.
-- Large numbers are text, since a 32-bit miniredis cuts an integer short.
--
-- A second run finds its grant, and refreshes the expiry.

-- Redisson sends no word when a waiter gives up, so those who stand back for it ask this often.
local REDISSON_POLL = 100

-- Each shared request reads all the shares. Package wire has this number in an error.
local MAX_SHARERS = 4096

--#include counter.lua

-- Reserves a block of fencing tokens, and returns its first and last, or nil if the counter is bad.
-- The block ends at the present. One that ran ahead of the clock would be issued again if the
-- counter were lost.
local function reserve_tokens(r)
  local first = now()
  local stored = redis.call('GET', r.counter)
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

-- Writes the stake that r wants, and returns the reply.
local function grant(r, key, found, permits)
  local first = 0
  local last = 0
  if r.tokens then
    first, last = reserve_tokens(r)
    if not first then
      return BAD_COUNTER
    end
  end
  if r.permits then
    write_share(r, key, permits, r.ttl)
  elseif key.serial then -- a second run of this request
    renew_for(r, key, r.ttl)
  elseif key.holder then -- the stand-in of a transfer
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
    if not r.permits then
      return 0 -- an exclusive lock has no permits
    end
    return math.min(r.permits, r.limit or r.permits)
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
  local free = r.limit - key.used
  if key.share then
    free = free - key.share.permits
  end
  local equal_part = math.ceil(free / (waiting(r) + 1))
  local kept = r.keep_permits or 0
  return math.max(least, math.min(permits, kept + equal_part))
end

function operations.acquire(r)
  if r.keep or r.resume or r.yields then
    begin_writing(r)
  end
  local key = open(r)
  local found = 0
  if key.serial then
    found = 1
    if key.serial <= 0 then
      found = BROKEN
    end
  end
  local permits_before = 0
  if key.share then
    permits_before = key.share.permits
  end

  -- 1. Answer the requests to which the queue does not matter.
  local is_new_sharer = r.permits and not key.share and not r.keep
  if is_new_sharer and key.others[MAX_SHARERS] then
    return CROWDED
  elseif key.serial and key.serial > r.serial then -- a late copy: the process has moved on
    return { REFUSED, 0, 0, 0, '', '' }
  elseif key.serial == r.serial and (not r.keep or permits_before > r.keep_permits) then -- granted already
    return grant(r, key, 1, permits_before)
  elseif r.resume then
    if key.holder ~= r.stand_in then
      return LOST
    end
    leave_with_grant(r, not is_taken(key))
    return grant(r, key, 0, 0)
  end

  -- 2. Give up what the process has and does not keep.
  local gave_some_up = false
  if r.keep then
    local kept = keep_share(r, key)
    if not kept then
      return lost(key)
    end
    gave_some_up = key.share.permits < permits_before
  elseif key.serial then
    gave_some_up = true
    give_up(r, key)
  end
  if key.data then
    return NOT_A_LOCK
  end

  -- 3. See whether there is room, and who is first in line. While another of our processes has
  -- the whole lock, it does not matter who is first.
  local permits, wait = room(r, key)
  local head, head_life, pruned
  if not is_ours(key.holder) or r.yields then
    head, head_life, pruned = head_of_queue(r)
  end
  local is_first = not head or head == process
  if not is_first and r.position then -- it may have lost its place, but keeps its position
    is_first = r.position < tonumber(redis.call('ZSCORE', r.queue, head))
  end

  -- 4. Grant, or else settle the kind of refusal and how long to wait.
  local outcome = REFUSED
  if key.holder and not is_ours(key.holder) then
    redis.call('ZREM', r.queue, HEAD_START) -- another client has the lock, so the head start has been used
    if is_first and key.unknown then
      outcome = UNANNOUNCED
    elseif is_first then
      outcome = FOREIGN
    end
  elseif permits and is_first then
    wait = 0
    if r.patience then -- a try does not stand back for Redisson
      wait = life_of(r, HEAD_START)
    end
    if wait == 0 then
      leave_with_grant(r, not is_taken(key))
      return grant(r, key, found, fair_part(r, key, permits))
    end
  elseif permits then -- there is room, but it is kept for the first in line
    wait = head_life
  end

  -- 5. Pass on what this request has freed, and take a place in the queue.
  if not r.patience then -- joining writes anyway
    begin_writing(r)
  end
  if not is_first and (gave_some_up or pruned or r.yields) then
    pass_on(r, head, head_life, key.vacant)
  end
  local position
  if r.patience then
    position = join(r, key)
  else
    position = digits(r.position or 0)
  end

  -- 6. Refuse.
  local blocking_field = ''
  if not permits then
    blocking_field = key.holder or key.others[1] or key.share.field
  end
  wait = math.max(wait, 0) + 1 -- a key lives through the millisecond in which its PTTL is 0
  local refusal = { outcome, found, digits(wait), position, blocking_field, value_in(r, blocking_field) }
  if r.deaf then
    local ahead = redis.call('ZCOUNT', r.queue, '(0', '(' .. position)
    local first_in_line = ''
    if not key.holder then
      first_in_line = head or process
    end
    table.insert(refusal, ahead)
    table.insert(refusal, first_in_line)
  end
  return refusal
end
