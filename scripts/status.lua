-- status reads a lock, and changes nothing.
--
-- Replies  {owner or '', its value, PTTL, live processes in the queue, sharers, permits}, or NOT_A_LOCK
--
-- peek is status for a key that may be anything. It replies {} unless that is one
-- of our locks, and reads no more than two fields to find out.

-- Returns the live shares, parsed, oldest first.
local function shares_of(key)
  local shares = { key.share }
  for _, field in ipairs(key.others) do
    table.insert(shares, parse_share(field))
  end
  table.sort(shares, function(a, b) return a.since < b.since or (a.since == b.since and a.field < b.field) end)
  return shares
end

function operations.status(r)
  local key = inspect(r)
  if key.data then
    return NOT_A_LOCK
  end
  local shares = shares_of(key)
  local oldest = shares[1] or { owner = key.holder, field = key.holder }
  local permits = key.used + (key.share and key.share.permits or 0)
  return { oldest.owner or '', value_in(r, oldest.field), digits(key.ttl), r.queue and waiting(r) or 0, #shares, digits(permits) }
end

function operations.peek(r)
  if redis.call('TYPE', r.lock).ok ~= 'hash' or redis.call('PTTL', r.lock) < 0 then
    return {}
  end
  local some = redis.call('HRANDFIELD', r.lock, '2')
  local status = (is_ours(some[1]) or is_ours(some[2])) and operations.status(r)
  return type(status) == 'table' and status or {}
end
