-- Gives up the lock if this process holds it under this serial or a lower one,
-- leaves the queue, and wakes the process that is next.
--
-- ARGV[4]  process
-- ARGV[5]  serial
-- ARGV[6]  how many more ms nobody may have the lock, or 0
-- ARGV[7]  ticket, if patience is not 0
-- ARGV[8]  patience: 0, or how many ms to stay in the queue after a split vote
--
-- Replies  1 if this process held the key, else 0
--
-- A second run finds nothing. A late run never disturbs a later serial; it may
-- drop the process from the queue, which then rejoins with its ticket.

local process = ARGV[4]
local stays = ARGV[8] ~= '0'

-- The usual case comes first: the key is this serial's, and nobody waits.
local found = ARGV[6] == '0' and redis.pcall('HDEL', KEYS[1], process .. ':' .. ARGV[5]) == 1
local alone = found and not stays and ARGV[1] == 'PUBLISH' and redis.call('EXISTS', KEYS[1], KEYS[2]) == 0
if alone and redis.pcall('PUBLISH', ARGV[2], '0') == 0 then
  return 1
end

--#include common.lua

if alone then
  yield_to_redisson(redisson_listens())
  return 1
end

local holder
if not found then
  holder = holder_of_lock()
  local ours = serial_of(holder, process)
  found = ours and ours <= tonumber(ARGV[5])
end

if found then
  redis.call('DEL', lock)
  if ARGV[6] ~= '0' then
    take(holder .. '/min-hold', ARGV[6]) -- no serial: not even this process can take it over
  end
  -- A process that stays may itself be listening, and would wake itself for ever.
  if not stays then
    announce()
  end
end

if stays or redis.call('EXISTS', queue) == 1 then
  local before = holder and not found and head_of_queue()
  if stays then
    join(process, tonumber(ARGV[7]), tonumber(ARGV[8]))
  else
    leave(process)
  end
  local head = head_of_queue()
  if head and head ~= process and head ~= before then
    wake(head)
  end
end
return found and 1 or 0
