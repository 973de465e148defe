-- Returns the value of an owner's field. Redisson would count a note that is a bare number.
local function value_of(note)
  return note and 'note:' .. note or '1'
end

-- Tells the first in line to ask again, or hands it a vacant key if it is an heir.
-- The key then gets what is left of the place's life. So the heir knows how long
-- it can trust the key without asking, and a dead one costs no more than its place did.
local function pass_on(r, head, life, vacant)
  local score = vacant and redis.call('ZSCORE', r.queue, '#' .. head)
  if not score then
    return wake(r, head)
  end
  local serial = digits(-2 * score)
  take(r.lock, head .. ':' .. serial, '1', life)
  leave(r, head, ALERT)
  wake(r, head, serial)
end

-- Takes this process out of the queue, for a grant of a lock that was free or shared.
local function leave_with_grant(r, free)
  leave(r, process, free and ALERT, HEAD_START)
  local next_up, life = head_of_queue(r)
  -- It may fit beside a share, and could sleep past the end of a short lease.
  if next_up and (r.permits or r.ttl < life) then
    wake(r, next_up)
  end
end
