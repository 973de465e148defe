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
  table.sort(shares, function(a, b) return a.since < b.since or (a.since == b.since and a.field < b.field) end)
  return shares
end

local function may_be_ours(r)
  if is_permanent(redis.call('PTTL', r.lock)) or redis.call('TYPE', r.lock).ok ~= 'hash' then
    return false
  end
  local some = redis.call('HRANDFIELD', r.lock, '2') or {}
  return is_ours(some[1]) or is_ours(some[2])
end

function operations.status(r)
  local key = (not r.peek or may_be_ours(r)) and inspect(r)
  if not key or (key.data and r.peek) then
    return { 0, '', '', 0, 0, 0 }
  elseif key.data then
    return NOT_A_LOCK
  end
  local shares, in_line = shares_of(key), r.queue and waiting(r) or 0
  local oldest = shares[1] or { owner = key.holder, field = key.holder }
  if not oldest.owner then
    return { in_line, '', '', 0, 0, 0 }
  end
  local permits = key.used + (key.share and key.share.permits or 0)
  local stable = key.ttl
  for _, share in ipairs(shares) do
    stable = math.min(stable, ms_until(share.expiry))
  end
  return { in_line, oldest.owner, value_in(r, oldest.field), digits(key.ttl), #shares, digits(permits), digits(math.max(stable, 1)) }
end
