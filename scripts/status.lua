-- Reads the state of the lock, and changes nothing. It takes no arguments.
--
-- Replies  {holder or '', PTTL of the lock, live processes in the queue}

--#include common.lua

local waiting = redis.call('ZCOUNT', queue, '-inf', -now() - 1)
if life_of(HEAD_START) > 0 then
  waiting = waiting - 1
end
return { holder_of_lock() or '', redis.call('PTTL', lock), waiting }
