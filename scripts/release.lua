-- release gives up what this process has under this serial or a lower one, but
-- for a share that it keeps. It leaves the queue, and passes the lock on.
--
-- Terms, beside those of stake.lua:
--   stand_in      an owner to leave in this process's place, or without stand_in_ttl, to take away
--   stand_in_ttl  how long the stand-in stays
--   patience      how long to stay in the queue, with position, after a split vote
--
-- Replies  DONE if the stake or the stand-in was there and had not been broken
--          LOST or {LOST, BROKEN} otherwise
--
-- A second run finds nothing. A late one may drop the process from the queue,
-- which then rejoins with its position.

-- Puts the stand-in in the place of this process's exclusive lock.
local function leave_stand_in(r, key, quietly)
  replace_holder(r, key, r.stand_in, r.stand_in_ttl)
  key.holder = r.stand_in
  key.serial = nil
  if not quietly then
    announce(r) -- Redisson's waiters sleep until the expiry that they last saw
  end
end

-- Does the release's work on the key, and returns whether it found what it was to release.
local function let_go(r, key)
  if r.unfinished and r.unfinished ~= KEY_REMAINS then -- plain.lua has deleted the key
    give_up(r, key)
    return true
  elseif r.keep then
    return keep_share(r, key)
  elseif r.stand_in and key.holder == r.stand_in then
    if r.stand_in_ttl then -- it is there already, and only a write is needed, for WAIT
      renew_for(r, key, 1)
    else
      give_up(r, key)
    end
    return true
  elseif not key.serial or key.serial > r.serial then
    return false
  end

  -- A stake from before r.since is left over from an earlier grant. It must not become a
  -- stand-in, or a used ticket could come back to life.
  local leaves_stand_in = r.stand_in_ttl and not key.share and key.serial >= r.since
  local was_broken = key.serial == 0
  -- A process that stays in the queue may itself be listening to Redisson, and would wake itself for ever.
  local quietly = r.patience ~= nil
  if leaves_stand_in then
    leave_stand_in(r, key, quietly)
    return true
  end
  give_up(r, key, quietly)
  return not r.stand_in_ttl and not was_broken
end

function operations.release(r)
  begin_writing(r)
  local key = open(r)
  -- let_go changes key, so these two are read first.
  local serial_before = key.serial
  local reply_if_lost = lost(key)
  local found = let_go(r, key)
  if r.keep and not found then
    return reply_if_lost
  end

  -- If the lock is taken as it was, a process that was first in line already need not hear of this.
  local key_changed = found or r.unfinished or key.data or serial_before ~= key.serial
  local unaffected_head
  if is_taken(key) and not key_changed then
    unaffected_head = head_of_queue(r)
  end

  if r.patience then
    join(r, key)
  elseif is_taken(key) then
    leave(r, process)
  else
    leave(r, process, ALERT) -- no holder is left to want it
  end
  local head, life = head_of_queue(r)
  if head and head ~= process and head ~= unaffected_head then
    pass_on(r, head, life, key.vacant)
  end
  if found then
    return DONE
  end
  return reply_if_lost
end

-- A transfer is a release that leaves a stand-in. Only Go treats the two differently.
operations.transfer = operations.release
