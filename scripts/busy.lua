-- The usual requests for a lock that several processes want: to join the queue, to take
-- the lock as the first in line, and to pass it on. Each replies as its operation would,
-- or has changed nothing and returns nothing.

local busy = {}

function busy.acquire(r)
  if r.keep or r.resume or r.yields or not r.patience then
    return
  end
  local some = redis.pcall('HRANDFIELD', r.lock, '2', 'WITHVALUES') or {} -- the key may be a huge hash
  local holder, wait = some[1], 0
  if some.err or some[3] then
    return
  elseif holder then
    local theirs = string.sub(holder, 1, #OURS) == OURS and not string.find(holder, process, 1, true)
    wait = theirs and redis.call('PTTL', r.lock) or 0
  elseif not r.permits and not r.tokens then
    local head = first_in_line(r)
    -- No place outlives the queue, so whoever is next will not sleep past the end of this lease.
    if head == process and r.position and redis.call('PTTL', r.queue) <= r.ttl and not redis.call('ZSCORE', r.queue, HEAD_START) then
      take(r.lock, r.owner, value_of(r.note), r.ttl)
      leave(r, process, WATCHED)
      return DONE
    end
    wait = head and head ~= process and not r.position and life_of(r, '~' .. head) or 0
  end
  return wait > 0 and wait < 2 ^ 30 and { REFUSED, 0, wait + 1, join(r, holder), holder or '', some[2] or '' }
end

function busy.release(r)
  local head = r.freed == QUEUED and first_in_line(r)
  local life = head and head ~= process and life_of(r, '~' .. head) or 0
  if life > 0 then
    pass_on(r, head, life, true, process, '~' .. process, '#' .. process)
    return DONE
  end
end
