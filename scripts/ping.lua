-- Fails if the server would reject what a lock needs. It leaves nothing.
--
-- KEYS[1]  any key that the user may lock
-- ARGV[1]  how many replicas are to confirm a write
--
-- Replies  1

local time = redis.pcall('TIME')
if time.err then
  return redis.error_reply('ERR a script may not call TIME here, so a free lock can be taken, ' ..
    'but waiting, fencing, read locks and semaphores fail: ' .. time.err)
end

if redis.acl_check_cmd then -- from Redis 7
  for _, command in ipairs({ { 'HSET', 'field', '1' }, { 'PEXPIRE', '1' }, { 'DEL' } }) do
    if not redis.acl_check_cmd(command[1], KEYS[1], unpack(command, 2)) then
      return redis.error_reply('NOPERM locks need ' .. command[1] .. ', which this user may not run on them')
    end
  end
end

-- A replica, or a server that is out of memory or disk, rejects this as a write.
-- It changes nothing, since it only updates a member that no queue has.
local write = redis.pcall('ZADD', KEYS[1], 'XX', '0', '~actorlock/ping')
if type(write) == 'table' and write.err and not string.find(write.err, 'WRONGTYPE') then
  return write
end

-- WAIT does not ask a replica about a connection that has changed nothing, so make a change and undo it.
if ARGV[1] ~= '0' and redis.call('EXISTS', KEYS[1]) == 0 then
  redis.call('HSET', KEYS[1], '~actorlock/ping', '1')
  redis.call('DEL', KEYS[1])
end
return 1
