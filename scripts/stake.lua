-- What acquire, renew and release all do to this process's stake in a lock. Terms:
--
--   keep          the expiry of what the process keeps
--   keep_permits  how many, if that is a share
--   since         the serial of the grant that it comes from, or of the one whose turn ends
--   held          a valid hold counts on what the request keeps or gives up
--   note
--   head_start    for Redisson's waiters

-- Takes this process's owner out of a hash that is too large to search, and returns whether
-- it was there. Only these two names are known: a share's has its expiry in it.
local function remove_owner(r)
  return redis.call('HDEL', r.lock, r.owner, r.since and process .. ':' .. digits(r.since) or r.owner) > 0
end

-- Returns inspect(r), after it has given the application back a hash that it wrote
-- into this process's lock. That data would expire with the lease. The hold is lost.
--
-- A rival leaves the hash alone. Otherwise:
--   1. A writes a field into its lock, and B takes A's owner out.
--   2. A deletes its field, and with that the key.
--   3. B gets the lock, and A has not been told.
local function open(r)
  local key = inspect(r)
  local ours = (r.unfinished and key.unknown and not key.data) or (key.huge and remove_owner(r))
  for _, field in ipairs(key.intruders or {}) do
    ours = ours or process_of(field) == process
  end
  if ours then
    key.data = true
    begin_writing(r)
    if redis.pcall('PERSIST', r.lock) ~= 1 then
      redis.call('PEXPIRE', r.lock, digits(FOR_EVER * 4 / 3))
    end
    for _, field in ipairs(key.intruders or {}) do
      redis.call('HDEL', r.lock, field, string.find(field, '/%d+/%d+$') and 'mode' or field)
      if process_of(field) ~= process then
        notify(r, field)
      end
    end
    notify(r, r.owner)
  end
  return key
end

-- Returns the reply to a request whose stake is no longer good.
local function lost(key)
  return (key.serial == 0 or key.data) and { LOST, BROKEN } or LOST
end

-- Makes the key last at least so long. It always writes, so that a WAIT after it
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

-- Writes this process's share. A second run lowers neither amount.
local function write_share(r, key, permits, ttl)
  local old, expiry = key.share, now() + ttl * 1000
  if old and old.serial == r.serial then
    permits, expiry = math.max(permits, old.permits), math.max(expiry, old.expiry)
  end
  local since = r.keep and r.since or r.serial
  local field = share_field(process, since, r.serial, permits, expiry)
  if not is_taken(key) then
    if key.lapsed[1] then
      trim(r, key)
    end
    take(r.lock, 'mode', 'shared', ttl) -- any mode but read and write keeps Redisson's RReadWriteLock out
  end
  if old and old.field ~= field then
    table.insert(key.lapsed, old.field)
  end
  if not old or old.field ~= field then
    redis.call('HSET', r.lock, field, value_of(r.note))
  end
  key.share, key.serial = { field = field, since = since, serial = r.serial, permits = permits, expiry = expiry }, r.serial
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

-- Removes this process's stake. If that frees the lock, and Redisson has nobody
-- waiting for it, the key is vacant.
local function give_up(r, key, quietly)
  if key.share then
    table.insert(key.lapsed, key.share.field)
  end
  key.holder, key.share, key.serial = nil, nil, nil
  trim(r, key)
  if not is_taken(key) and not quietly then
    key.vacant = not announce(r)
  end
end
