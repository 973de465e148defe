-- parties reads all who have a lock or wait for it, and changes nothing.
--
-- Replies  four parts for each: the owner or process, its permits, its value, and its
--          position in the queue or 0 for a holder
--          NOT_A_LOCK

function operations.parties(r)
  local key, reply = inspect(r), {}
  local function add(who, permits, value, position)
    local n = #reply
    reply[n + 1], reply[n + 2], reply[n + 3], reply[n + 4] = who, digits(permits), value, digits(position)
  end
  if key.data then
    return NOT_A_LOCK
  elseif key.holder then
    add(key.holder, 0, value_in(r, key.holder), 0)
  end
  for _, share in ipairs(shares_of(key)) do
    add(share.owner, share.permits, value_in(r, share.field), 0)
  end
  local queue = redis.call('ZRANGEBYSCORE', r.queue, '(0', '+inf', 'WITHSCORES')
  for i = 1, #queue, 2 do
    if life_of(r, '~' .. queue[i]) > 0 then
      add(queue[i], 0, '', queue[i + 1] + 0)
    end
  end
  return reply
end
