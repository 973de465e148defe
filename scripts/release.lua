-- release gives up what this process has under this serial or a lower one, but
-- for a share that it keeps. It leaves the queue, and passes the lock on.
--
-- Terms, beside those of stake.lua:
--   bar       an owner to leave in this process's place for stand_in_ttl, or without that, to take away
--   patience  how long to stay in the queue, with position, after a split vote
--
-- Replies  DONE if the stake or the bar was there and had not been broken, else LOST or {LOST, BROKEN}
--
-- A second run finds nothing. A late one may drop the process from the queue,
-- which then rejoins with its position.

-- Puts the bar in the place of this process's exclusive lock.
local function leave_stand_in(r, key, quietly)
  replace_holder(r, key, r.stand_in, r.stand_in_ttl)
  key.holder, key.serial = r.stand_in, nil
  if not quietly then
    announce(r) -- Redisson's waiters sleep until the expiry that they last saw
  end
end

-- Returns whether there was anything to release.
local function let_go(r, key)
  if r.unfinished and r.unfinished ~= KEY_REMAINS then
    give_up(r, key)
    return true
  elseif r.keep then
    return keep_share(r, key)
  elseif r.stand_in and key.holder == r.stand_in then
    if r.stand_in_ttl then
      renew_for(r, key, 1)
    else
      give_up(r, key)
    end
    return true
  elseif not key.serial or key.serial > r.serial then
    return false
  end
  -- Debris must not become a bar, or a used ticket could come back to life.
  local barred = r.stand_in_ttl and not key.share and key.serial >= r.since
  local broken = key.serial == 0
  -- A process that stays may itself be listening to Redisson, and would wake itself for ever.
  local quietly = r.patience
  if barred then
    leave_stand_in(r, key, quietly)
    return true
  end
  give_up(r, key, quietly)
  return not (r.stand_in_ttl or broken)
end

function operations.release(r)
  begin_writing(r)
  local key = open(r)
  local had, loss = key.serial, lost(key)
  local found = let_go(r, key)
  if r.keep and not found then
    return loss
  end
  -- While nothing has changed for the first in line, it need not hear of this.
  local changed = found or r.unfinished or key.data or had ~= key.serial
  local before = is_taken(key) and not changed and head_of_queue(r)

  if r.patience then
    join(r, key.holder or key.share and key.share.field, key.others)
  else
    leave(r, process, not is_taken(key) and ALERT)
  end
  local head, life = head_of_queue(r)
  if head and head ~= process and head ~= before then
    pass_on(r, head, life, key.vacant)
  end
  return found and DONE or loss
end

operations.transfer = operations.release
