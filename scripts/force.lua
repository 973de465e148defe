-- Removes the lock if the holder that status.lua reported still has it.
--
-- ARGV[4]  that holder
--
-- Replies  1 if it was removed, else 0
--
-- A second or late run leaves a later holder alone.

--#include common.lua

if holder_of_lock() ~= ARGV[4] or redis.call('PTTL', lock) < 0 then
  return 0
end
redis.call('DEL', lock)
announce()
local head = head_of_queue()
if head then
  wake(head)
end
return 1
