-- renew makes what this process keeps last for r.keep. It needs no key but the
-- lock, so that it runs while the slot is moving.
--
-- Under the serial that the key has, it never shortens the expiry. Under a higher
-- one it is a check-in: it sets the expiry and the note, and swaps the owner, so
-- that no late renewal can undo it.
--
-- A clock that steps back makes the key that much longer. A renewal only reports
-- this, and its process then checks in. If it cut the key itself:
--   1. A renewal for 30 s is delayed, and its process gives up on it.
--   2. Extend makes the key last an hour, under the same serial.
--   3. The renewal lands, and finds the key an hour too long.
--   4. The key expires after 30 s, under a holder that counts on the hour.
--
-- Terms, beside those of stake.lua:
--   alert  look at the queue, and if nobody is there, ask for a notice when someone comes
--
-- Replies  DONE alone, for {DONE, 0, 0}
--          {DONE, 1 if alert found another process waiting, 1 if the key was left too long}
--          LOST, or {LOST, BROKEN}
--
-- restore also puts back a stake that is absent. With stand_in and stand_in_ttl in place of keep,
-- it writes that stand-in if the key is free. Only a quorum can know that either is safe.

-- Renews this process's exclusive lock, and returns whether it was there to keep.
local function keep_lock(r, key)
  if key.share or not key.serial or key.serial < r.since or key.serial > r.serial then
    return false
  elseif key.serial == r.serial then
    renew_for(r, key, r.keep)
  else
    replace_holder(r, key, r.owner, r.keep)
  end
  return true
end

-- Renews the share or the lock that r keeps, and returns whether it was there to keep.
local function keep(r, key)
  if r.keep_permits then
    return keep_share(r, key)
  end
  return keep_lock(r, key)
end

-- Returns whether another process waits. If none does, it has the next to join send a notice.
local function alert(r)
  local head = head_of_queue(r)
  if head and head ~= process then
    return true
  end
  redis.call('ZADD', r.queue, '-1', ALERT)
  keep_queue(r.queue, r.keep)
  return false
end

function operations.renew(r)
  begin_writing(r)
  local key = open(r)
  -- A share is never too long: each call for one has a new serial, and so sets its expiry.
  local overlong = not key.share and key.serial == r.serial and key.ttl > r.keep + LEEWAY
  local kept = keep(r, key)
  if not kept then
    return lost(key)
  end
  local wanted = false
  if r.alert then
    wanted = alert(r)
  end
  if not wanted and not overlong then
    return DONE
  end
  local reply = { DONE, 0, 0 }
  if wanted then
    reply[2] = 1
  end
  if overlong then
    reply[3] = 1
  end
  return reply
end

local function restore_stand_in(r, key)
  if key.holder == r.stand_in then
    return DONE
  elseif is_taken(key) then
    return LOST
  end
  trim(r, key)
  take(r.lock, r.stand_in, value_of(r.note), r.stand_in_ttl)
  return DONE
end

function operations.restore(r)
  begin_writing(r)
  local key = open(r)
  if r.stand_in then
    return restore_stand_in(r, key)
  end
  local kept = keep(r, key)
  if kept then
    return DONE
  end

  -- What an earlier grant has left is cleared away. A broken stake, with serial 0, must stay.
  if key.serial and key.serial > 0 and key.serial < r.since then
    local quietly = true
    give_up(r, key, quietly)
  end
  if key.serial or key.holder then
    return LOST
  elseif r.keep_permits then
    write_share(r, key, r.keep_permits, r.keep)
  elseif key.others[1] then
    return LOST
  else
    trim(r, key)
    take(r.lock, r.owner, value_of(r.note), r.keep)
  end
  return DONE
end
