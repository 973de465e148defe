-- The queue as a whole. place.lua has its form.

-- Returns how many live processes are in the queue.
local function waiting(r)
  return redis.call('ZCOUNT', r.queue, '-inf', digits(-now() - 1)) - (life_of(r, HEAD_START) > 0 and 1 or 0)
end

-- A script of format 1 drops a dead process without its third member.
local function sweep(r)
  for _, member in ipairs(redis.call('ZRANGEBYSCORE', r.queue, digits(-now()), '(0')) do
    if string.sub(member, 1, 1) == '#' and not redis.call('ZSCORE', r.queue, string.sub(member, 2)) then
      redis.call('ZREM', r.queue, member)
    end
  end
end

-- Returns the first live process, the ms for which its place has yet to live, and
-- whether dead ones were dropped to reach it.
local function head_of_queue(r)
  local pruned = false
  while true do
    local head = first_in_line(r)
    if not head then
      return nil
    end
    local life = life_of(r, '~' .. head)
    if life > 0 then
      return head, life, pruned
    end
    leave(r, head)
    pruned = true
  end
end

-- Takes this process out of the queue, for a grant of a lock that was free or shared.
local function leave_with_grant(r, free)
  leave(r, process, HEAD_START, free and WATCHED or HEAD_START)
  local next_up, life = head_of_queue(r)
  -- It may fit beside a share, and could sleep past the end of a short lease.
  if next_up and (r.permits or r.ttl < life) then
    pass_on(r, next_up)
  end
end
