-- status reads a lock, and changes nothing.
--
-- Replies  {owner or '', note, PTTL, live processes in the queue, sharers, permits}
--
-- peek is status for a key that may be anything. It replies {} unless that is one
-- of our locks, and reads no more than two fields to find out.

-- A user who may not run HGET sees no note.
local function note_of(r, field)
  local value = is_ours(field) and redis.pcall('HGET', r.lock, field)
  return type(value) == 'string' and string.sub(value, 1, 5) == 'note:' and string.sub(value, 6) or ''
end

function operations.status(r)
  local key = inspect(r)
  local oldest = key.shares[1] or { owner = key.holder, field = key.holder }
  local permits = 0
  for _, share in ipairs(key.shares) do
    permits = permits + share.permits
  end
  local ttl = redis.call('PTTL', r.lock)
  return { oldest.owner or '', note_of(r, oldest.field), digits(ttl), r.queue and waiting(r) or 0, #key.shares, digits(permits) }
end

function operations.peek(r)
  if redis.call('TYPE', r.lock).ok ~= 'hash' or redis.call('PTTL', r.lock) < 0 then
    return {}
  end
  local some = redis.call('HRANDFIELD', r.lock, 2)
  return (is_ours(some[1]) or is_ours(some[2])) and operations.status(r) or {}
end
