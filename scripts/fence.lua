-- fence raises the fencing counter to the last token that a Redlock holder will
-- use, provided that it still holds the lock here.
--
-- Terms    token, counter_ttl
-- Replies  DONE or LOST
--
-- A second or late run never lowers the counter.

--#include counter.lua

function operations.fence(r)
  begin_writing(r)
  if inspect(r).serial ~= r.serial then
    return LOST
  end
  local counter = tonumber(redis.call('GET', r.counter) or 0)
  set_counter(r, math.max(r.token, counter))
  return DONE
end
