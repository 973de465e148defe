-- status reads a lock, and changes nothing.
--
-- Terms    peek  the key may be anything: call it free unless it is one of our locks,
--                and read no more than two fields to find out
-- Replies  {live processes in the queue, owner or '', its value, PTTL, sharers, permits},
--          and with an owner, then the time until the key or its first share expires, 1 at least
--          NOT_A_LOCK

-- Returns the live shares, parsed, oldest first.
local function shares_of(key)
  local shares = { key.share }
  for _, field in ipairs(key.others) do
    table.insert(shares, parse_share(field))
  end
  table.sort(shares, function(a, b)
    if a.since ~= b.since then
      return a.since < b.since
    end
    return a.field < b.field
  end)
  return shares
end

-- Returns whether the key looks like one of our locks, from two of its fields at most.
local function may_be_ours(r)
  if is_permanent(redis.call('PTTL', r.lock)) or redis.call('TYPE', r.lock).ok ~= 'hash' then
    return false
  end
  local sample = redis.call('HRANDFIELD', r.lock, '2') or {}
  return is_ours(sample[1]) or is_ours(sample[2])
end

function operations.status(r)
  local key
  if not r.peek or may_be_ours(r) then
    key = inspect(r)
  end
  if not key or (key.data and r.peek) then
    return { 0, '', '', 0, 0, 0 }
  elseif key.data then
    return NOT_A_LOCK
  end

  local shares = shares_of(key)
  local in_line = 0
  if r.queue then
    in_line = waiting(r)
  end
  local oldest = shares[1] or { owner = key.holder, field = key.holder }
  if not oldest.owner then
    return { in_line, '', '', 0, 0, 0 }
  end

  local permits = key.used
  if key.share then
    permits = permits + key.share.permits
  end
  local stable = key.ttl -- the ms for which this status holds, unless the key is written
  for _, share in ipairs(shares) do
    stable = math.min(stable, ms_until(share.expiry))
  end
  stable = math.max(stable, 1)
  return { in_line, oldest.owner, value_in(r, oldest.field), digits(key.ttl), #shares, digits(permits), digits(stable) }
end
