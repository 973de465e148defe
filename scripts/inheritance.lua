-- How a lock gets from one process to the next in the queue. The usual release does not come
-- here, but to pass in busy.lua, which must do the same as pass_on.
--
-- actors/internal/lock/inheritance.go has the heir's side, and says why this is safe.

-- Returns the value of an owner's field. A note has a prefix, since Redisson would take one
-- that is a bare number for a count of holds.
local function value_of(note)
  if note then
    return 'note:' .. note
  end
  return '1'
end

-- Passes the lock on to head, the first in line, whose place has life ms left. If the key is
-- vacant and head is an heir, it inherits: the key is written for it. Otherwise it is woken to ask.
--
-- An inherited key expires when the place would have. So the heir knows how long it can
-- trust the key without asking, and a dead heir costs no more than its place did.
local function pass_on(r, head, life, vacant)
  local heir_score = vacant and redis.call('ZSCORE', r.queue, '#' .. head)
  if not heir_score then
    wake(r, head)
    return
  end
  local serial = digits(-2 * heir_score)
  take(r.lock, head .. ':' .. serial, '1', life)
  leave(r, head, ALERT)
  wake(r, head, serial)
end

-- Takes this process out of the queue, as it is granted the lock. If the lock was free, an alert
-- that is still in the queue is an earlier holder's, and goes too.
local function leave_with_grant(r, was_free)
  local stale_alert = was_free and ALERT
  leave(r, process, stale_alert, HEAD_START)
  local head, life = head_of_queue(r)
  -- The new first in line may fit beside a share, or could sleep past the end of a short lease.
  if head and (r.permits or r.ttl < life) then
    wake(r, head)
  end
end
