-- remove breaks the lock of an owner that status reported, if that still has it.
--
-- It does not delete a stake of one of our processes, or the next holder could be
-- inside before this one had heard:
--
--   1. The stake is renamed to serial 0, cut to GRACE, and its process gets a notice.
--   2. The process asks, hears LOST, and ends its holds.
--   3. Its usual release clears the stake, as it does any with a low serial, and passes the lock on.
--
-- A stand-in or another client's lock has no process that could be told, so it is deleted.
--
-- Terms    holder  that owner
--          all     break the other shares too, and reject a key that may be data
-- Replies  {1 if a broken stake is still there, then each field that this run broke}
--          NOT_A_LOCK or UNKNOWN_FORM
--
-- A second or late run prolongs nothing, and leaves a later holder alone.

-- The ms that a process has to let go. A new hold may take 100 to start listening.
local GRACE = 500

-- Gives a stake its broken name, and makes the key last for ttl. A stake that has
-- that name already is left alone, so that no number of breaks keeps a key alive.
local function rename(r, old, new, ttl)
  if old ~= new then
    local value = value_in(r, old)
    if value == '' then
      value = '1'
    end
    take(r.lock, new, value, math.max(ttl, 1))
    redis.call('HDEL', r.lock, old)
  end
  notify(r, old)
end

-- Breaks an exclusive lock. It returns the fields that it broke, and whether a broken stake is left.
local function break_lock(r, key)
  local who = process_of(key.holder)
  if key.holder ~= r.holder then
    local is_broken = who and key.holder == who .. ':0'
    return {}, is_broken
  end
  begin_writing(r)
  if who then
    rename(r, key.holder, who .. ':0', math.min(key.ttl, GRACE))
  else
    local unlinked = redis.pcall('UNLINK', r.lock) -- DEL blocks the server while it frees a huge key
    if unlinked ~= 1 then
      redis.call('DEL', r.lock)
    end
    redis.call('ZREM', r.queue, ALERT)
  end
  return { key.holder }, who ~= nil
end

-- Breaks r.holder's share, and with r.all the others too. It returns what break_lock does.
local function break_shares(r, key)
  local shares = shares_of(key)
  local found = false
  for _, share in ipairs(shares) do
    found = found or share.owner == r.holder
  end

  local cut = {} -- the shares to break
  local any_broken = false
  local latest = 0 -- of all the expiries, once those are cut
  for _, share in ipairs(shares) do
    if found and (r.all or share.owner == r.holder) then
      share.serial = 0
      share.expiry = math.min(share.expiry, now() + GRACE * 1000)
      table.insert(cut, share)
    end
    any_broken = any_broken or share.serial == 0
    latest = math.max(latest, share.expiry)
  end

  if found then
    begin_writing(r)
  end
  local broken = {}
  for i, share in ipairs(cut) do
    local broken_field = share_field(share.process, 0, 0, share.permits, share.expiry)
    rename(r, share.field, broken_field, ms_until(latest))
    broken[i] = share.field
  end
  return broken, any_broken
end

function operations.remove(r)
  local key = inspect(r)
  if key.data then
    return NOT_A_LOCK
  elseif key.unknown and r.all and key.holder == r.holder then
    return UNKNOWN_FORM
  end
  local broken, stake_is_left
  if key.holder then
    broken, stake_is_left = break_lock(r, key)
  else
    broken, stake_is_left = break_shares(r, key)
  end
  if broken[1] then -- the waiters learn of the new expiry, in case no release comes
    announce(r)
    local head = head_of_queue(r)
    if head then
      wake(r, head)
    end
  end
  local reply = broken
  if stake_is_left then
    table.insert(reply, 1, 1)
  else
    table.insert(reply, 1, 0)
  end
  return reply
end
