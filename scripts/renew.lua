-- renew makes what this process keeps last for r.keep. It needs no key but the
-- lock, so that it runs while the slot is moving.
--
-- Under the serial that the key has, it never shortens the expiry. Under a higher
-- one it is a check-in: it sets the expiry and the note, and swaps the owner, so
-- that no late renewal can undo it.
--
-- Terms, beside those of stake.lua:
--   watch  look at the queue, and if nobody is there, ask for a notice when someone comes
--
-- Replies  DONE or LOST, or with watch {DONE, 1 if another process waits}
--
-- restore also puts back a stake that is absent. Only a quorum can know that this is safe.

local function keep_lock(r, key)
  if key.share or not key.serial or key.serial < r.since or key.serial > r.serial then
    return false
  elseif key.serial == r.serial then
    renew_for(r, key, r.keep)
  else
    take(r.lock, r.owner, value_of(r.note), r.keep)
    redis.call('HDEL', r.lock, key.holder)
  end
  return true
end

local function keep(r, key)
  return (r.keep_permits and keep_share or keep_lock)(r, key)
end

function operations.renew(r)
  begin_writing(r)
  if not keep(r, open(r)) then
    return LOST
  elseif not r.watch then
    return DONE
  end
  local head = head_of_queue(r)
  if head and head ~= process then
    return { DONE, 1 }
  end
  redis.call('ZADD', r.queue, '-1', WATCHED)
  keep_queue(r.queue, r.keep)
  return { DONE, 0 }
end

function operations.restore(r)
  begin_writing(r)
  local key = open(r)
  if keep(r, key) then
    return DONE
  elseif key.serial and key.serial > 0 and key.serial < r.since then -- debris, and not a broken stake
    give_up(r, key, true)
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
