-- parties reads all who have a lock or wait for it, and changes nothing.
--
-- Replies  {holders, waiters}, or NOT_A_LOCK
--   holders  {owner, permits, its value} for each, in no order
--   waiters  {process, position} for each that is alive, first in line first

function operations.parties(r)
  local key, holders, waiters = inspect(r), {}, {}
  if key.data then
    return NOT_A_LOCK
  elseif key.holder then
    holders[1] = { key.holder, '0', value_in(r, key.holder) }
  end
  for _, share in ipairs(shares_of(key)) do
    table.insert(holders, { share.owner, digits(share.permits), value_in(r, share.field) })
  end
  local line = redis.call('ZRANGEBYSCORE', r.queue, '(0', '+inf', 'WITHSCORES')
  for i = 1, #line, 2 do
    if life_of(r, '~' .. line[i]) > 0 then
      table.insert(waiters, { line[i], line[i + 1] })
    end
  end
  return { holders, waiters }
end
