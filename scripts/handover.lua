-- Returns the value of an owner's field. Redisson would count a note that is a bare number.
local function value_of(note)
  return note and 'note:' .. note or '1'
end

-- Writes an owner into a lock's key.
local function take(lock, field, value, ttl)
  redis.call('HSET', lock, field, value)
  local set = redis.pcall('PEXPIRE', lock, digits(ttl))
  if type(set) == 'table' then -- denied by an ACL: leave no lock that never expires
    redis.call('HDEL', lock, field)
    error(set)
  end
end

-- Tells the first in line to ask again, or hands it a vacant key if it is an heir.
-- The key then gets what is left of the place's life. So the heir knows how long
-- it can trust the key without asking, and a dead one costs no more than its place did.
-- Any further members leave the queue, and WATCHED with them.
local function pass_on(r, head, life, vacant, ...)
  local score = vacant and redis.call('ZSCORE', r.queue, '#' .. head)
  local serial = score and digits(-2 * score)
  if serial then
    take(r.lock, head .. ':' .. serial, '1', life)
    leave(r, head, WATCHED, ...)
  elseif ... then
    redis.call('ZREM', r.queue, WATCHED, ...)
  end
  redis.pcall(publish, r.queue .. ':' .. head, serial or '0')
end
