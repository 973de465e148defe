-- The usual requests for a lock that several processes want: to wait behind one of
-- them, to take the lock as the first in line, and to pass it on. Each replies as
-- its operation would, or has changed nothing and returns nothing.

local busy = {}

local function take_as_first(r)
  if r.position and not r.permits and not r.tokens and life_of(r, HEAD_START) == 0
    and redis.call('ZRANGEBYSCORE', r.queue, '(0', '+inf', 'LIMIT', '0', '1')[1] == process then
    take(r.lock, r.owner, value_of(r.note), r.ttl)
    leave_with_grant(r, true)
    return DONE
  end
end

function busy.acquire(r)
  if r.keep or r.resume or r.yields or not r.patience then
    return
  end
  local some = redis.pcall('HRANDFIELD', r.lock, '2', 'WITHVALUES') or {} -- the key may be a huge hash
  if not some[1] and not some.err then
    return take_as_first(r)
  end
  local holder = not some[3] and process_of(some[1])
  local wait = holder and holder ~= process and redis.call('PTTL', r.lock)
  return wait and wait >= 0 and { REFUSED, 0, digits(wait + 1), join(r, some[1]), some[1], some[2] }
end

function busy.release(r)
  if not r.freed or r.freed == REMAINS then
    return
  end
  local vacant = not announce(r)
  leave(r, process, WATCHED)
  local head, life = head_of_queue(r)
  if head then
    pass_on(r, head, life, vacant)
  else
    sweep(r)
  end
  return DONE
end
