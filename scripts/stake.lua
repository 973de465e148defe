-- What acquire, renew and release all do to this process's stake in a lock. Terms:
--
--   keep          the expiry of what the process keeps
--   keep_permits  how many permits it keeps, if that is a share
--   since         the serial of the grant that this comes from, or of the one whose turn ends
--   held          a valid hold counts on what the request keeps or gives up
--   note          goes with a field that is written
--   head_start    how long our processes stand back for Redisson's waiters, if the key is freed

-- Takes this process's owner out of a hash that is too large to search, and returns whether
-- it was there. It tries the owners of r.serial and r.since. A share's field cannot be guessed,
-- since it has its expiry in it.
local function remove_owner(r)
  local granted_owner = r.owner
  if r.since then
    granted_owner = process .. ':' .. digits(r.since)
  end
  local removed = redis.call('HDEL', r.lock, r.owner, granted_owner)
  return removed > 0
end

-- Returns inspect(r). But if the application has written its own fields into a lock that this
-- process holds, that data would expire with the lease. So open first gives the hash to the
-- application: it removes the expiry and our fields, and tells the holders, whose holds are lost.
--
-- A rival leaves the hash alone. Otherwise:
--   1. A writes a field into its lock, and B takes A's owner out.
--   2. A deletes its field, and with that the key.
--   3. B gets the lock, and A has not been told.
local function open(r)
  local key = inspect(r)

  -- Was this process's stake in a hash that has data? plain.lua may have removed it already.
  local held_here = r.unfinished and key.unknown and not key.data
  if key.huge and not held_here then
    held_here = remove_owner(r)
  end
  if key.intruders and not held_here then
    for _, field in ipairs(key.intruders) do
      held_here = held_here or process_of(field) == process
    end
  end
  if not held_here then
    return key
  end

  key.data = true
  begin_writing(r)
  local persisted = redis.pcall('PERSIST', r.lock)
  if persisted ~= 1 then
    redis.call('PEXPIRE', r.lock, digits(FOR_EVER * 4 / 3))
  end
  for _, field in ipairs(key.intruders or {}) do
    local also = field
    if string.find(field, '/%d+/%d+$') then -- a share, so the field mode is ours too
      also = 'mode'
    end
    redis.call('HDEL', r.lock, field, also)
    if process_of(field) ~= process then
      notify(r, field)
    end
  end
  notify(r, r.owner)
  return key
end

-- Returns the reply to a request whose stake is no longer good.
local function lost(key)
  if key.serial == 0 or key.data then
    return { LOST, BROKEN }
  end
  return LOST
end

-- Makes the key last for ttl at least. It always writes, so that a WAIT after it
-- has something to confirm.
local function renew_for(r, key, ttl)
  redis.call('PEXPIRE', r.lock, digits(math.max(key.ttl, ttl)))
end

-- Gives an exclusive lock another owner. The key is never empty in between: a Cluster
-- node from which the slot is moving would not let it be written again.
local function replace_holder(r, key, owner, ttl)
  take(r.lock, owner, value_of(r.note), ttl)
  redis.call('HDEL', r.lock, key.holder)
end

-- Writes this process's share, in place of any that it had. If the request runs a second time,
-- it lowers neither the permits nor the expiry.
local function write_share(r, key, permits, ttl)
  local old = key.share
  local expiry = now() + ttl * 1000
  if old and old.serial == r.serial then
    permits = math.max(permits, old.permits)
    expiry = math.max(expiry, old.expiry)
  end
  local since = r.serial
  if r.keep and r.since then
    since = r.since
  end
  local field = share_field(process, since, r.serial, permits, expiry)
  if not is_taken(key) then
    if key.lapsed[1] then
      trim(r, key)
    end
    take(r.lock, 'mode', 'shared', ttl) -- any mode but read and write keeps Redisson's RReadWriteLock out
  end
  if old and old.field ~= field then
    table.insert(key.lapsed, old.field) -- for trim to remove
  end
  if not old or old.field ~= field then
    redis.call('HSET', r.lock, field, value_of(r.note))
  end
  key.share = { field = field, since = since, serial = r.serial, permits = permits, expiry = expiry }
  key.serial = r.serial
  trim(r, key)
end

-- Restates the share that is kept, and returns whether it was there to keep.
local function keep_share(r, key)
  local share = key.share
  if not share or share.since ~= r.since or share.serial > r.serial or share.permits < r.keep_permits then
    return false
  end
  write_share(r, key, r.keep_permits, r.keep)
  return true
end

-- Removes this process's share, or else the exclusive holder. If that frees the lock, it tells
-- Redisson's waiters, unless it is to act quietly. If there are none, the key is vacant.
local function give_up(r, key, quietly)
  if key.share then
    table.insert(key.lapsed, key.share.field)
  end
  key.holder = nil
  key.share = nil
  key.serial = nil
  trim(r, key)
  if not is_taken(key) and not quietly then
    local redisson_waits = announce(r)
    key.vacant = not redisson_waits
  end
end
