-- parties reads all who have a lock or wait for it, and changes nothing.
--
-- Replies  four parts for each: the owner or process, its permits, its value, and its
--          position in the queue or 0 for a holder
--          NOT_A_LOCK

function operations.parties(r)
  local key = inspect(r)
  local reply = {}
  local function add(who, permits, value, position)
    local n = #reply
    reply[n + 1] = who
    reply[n + 2] = digits(permits)
    reply[n + 3] = value
    reply[n + 4] = digits(position)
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
    local who = queue[i]
    local position = queue[i + 1] + 0
    if life_of(r, '~' .. who) > 0 then
      add(who, 0, '', position)
    end
  end
  return reply
end
