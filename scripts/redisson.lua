-- Redisson's waiters do not queue. They listen on one channel for each lock, and
-- would lose every race to a process that is already here. So they get a head start.
--
-- Messages only speed things up, so they are sent with pcall, and a user without
-- channel rights gets no error.

-- Returns whether any client subscribes to Redisson's channel for a lock. Patterns do not count.
local function redisson_listens(lock)
  local listeners = redis.pcall('PUBSUB', 'NUMSUB', redisson_channel(lock))[2] or 0
  if listeners == 0 and publish == 'SPUBLISH' then
    listeners = redis.pcall('PUBSUB', 'SHARDNUMSUB', redisson_channel(lock))[2] or 0
  end
  return listeners > 0
end

-- Tells Redisson's waiters to try the lock, and returns whether there are any.
local function announce(r)
  local channel = redisson_channel(r.lock)
  local heard = r.unfinished -- if that is set, plain.lua has seen to the announcement: see call.lua
  if heard == QUEUE_REMAINS then
    heard = 0
  elseif not heard then
    heard = redis.pcall(publish, channel, '0')
  end
  if publish == 'SPUBLISH' then -- which does not reach a Redisson that has sharding turned off
    local unsharded = redis.pcall('PUBSUB', 'NUMSUB', channel)[2] or 0
    if unsharded > 0 then
      heard = redis.pcall('PUBLISH', channel, '0')
    end
  end
  -- heard also counts those who subscribe to a pattern, and they do not want the lock.
  local has_waiters = type(heard) == 'number' and heard > 0 and redisson_listens(r.lock)
  if has_waiters and r.head_start then
    redis.call('ZADD', r.queue, digits(-(now() + r.head_start * 1000)), HEAD_START)
    keep_queue(r.queue, r.head_start)
  end
  return has_waiters
end
