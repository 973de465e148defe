-- Takes the lock if it is free and nobody is ahead in the queue.
--
-- A key that this process holds under a lower serial is first given up. So this
-- script also ends a turn, changes the lease, and clears away the remains of a
-- call whose outcome is unknown.
--
-- KEYS[3]  the fencing counter, if tokens are wanted
-- ARGV[4]  process
-- ARGV[5]  serial, higher than in any earlier request of this process
-- ARGV[6]  expiry, in ms
-- ARGV[7]  ticket, or 0
-- ARGV[8]  patience: how many ms to stay in the queue if refused, or 0
-- ARGV[9]  the most tokens to reserve
--
-- Replies  GRANTED alone, for {GRANTED, 0, 0, 0}
--          {GRANTED, found, first token, last token}
--          {REFUSED or FOREIGN, found, ms until it is worth asking again, ticket}
--          {NOT_A_LOCK or BAD_COUNTER, 0, 0, 0}
-- found is 1 if this process held the key. FOREIGN tells the head of the queue
-- that another kind of client holds the lock, and will not wake it.
--
-- A second run refreshes the expiry. A late run never disturbs a later serial.

local GRANTED, REFUSED, FOREIGN, NOT_A_LOCK, BAD_COUNTER = 0, 1, 2, 3, 4
local process = ARGV[4]

-- The usual case comes first: merely to define the functions costs a quarter more.
if not KEYS[3] and redis.call('EXISTS', KEYS[1], KEYS[2]) == 0 then
  redis.call('HSET', KEYS[1], process .. ':' .. ARGV[5], '1')
  if redis.pcall('PEXPIRE', KEYS[1], ARGV[6]) == 1 then
    return GRANTED
  end
  redis.call('DEL', KEYS[1]) -- take, below, reports why
end

--#include common.lua

-- Times leave as text, since a 32-bit miniredis cuts an integer reply short.
local function digits(n)
  return n == 0 and 0 or string.format('%d', n)
end

local function grant(found, ttl)
  local first, last = 0, 0
  if KEYS[3] then
    -- The block ends at the present. One that ran ahead of the clock would be
    -- issued again if the counter were lost.
    first = now()
    local stored = redis.call('GET', KEYS[3])
    if stored then
      local counter = string.match(stored, '^%d+$') and tonumber(stored)
      if not counter or counter >= 2 ^ 53 - 1 then
        return { BAD_COUNTER, 0, 0, 0 }
      end
      first = math.max(counter + 1, now() - ARGV[9] + 1)
    end
    last = math.max(first, now())
    redis.call('SET', KEYS[3], digits(last))
  end
  take(process .. ':' .. ARGV[5], ttl)
  return { GRANTED, found, digits(first), digits(last) }
end

local serial, ticket, patience = tonumber(ARGV[5]), tonumber(ARGV[7]), tonumber(ARGV[8])
local holder, found = holder_of_lock(), 0
local ours = serial_of(holder, process)
if ours == serial then
  return grant(1, math.max(tonumber(ARGV[6]), redis.call('PTTL', lock)))
elseif ours and ours > serial then
  return { REFUSED, 0, 0, 0 }
elseif ours then
  redis.call('DEL', lock)
  announce()
  holder, found = nil, 1
end

local wait = holder and redis.call('PTTL', lock)
if wait == -1 then
  return { NOT_A_LOCK, 0, 0, 0 }
end

local head, head_ticket, head_life, pruned = head_of_queue()
local first = not head or head == process or (ticket > 0 and ticket < head_ticket)
local status = REFUSED

if holder then
  if string.sub(holder, 1, 10) ~= 'actorlock/' then
    redis.call('ZREM', queue, HEAD_START) -- it has been used
    status = first and FOREIGN or REFUSED
  end
elseif first then
  wait = patience > 0 and life_of(HEAD_START) or 0
  if wait == 0 then
    redis.call('ZREM', queue, process, '~' .. process, HEAD_START)
    local next_up, _, life = head_of_queue()
    if next_up and tonumber(ARGV[6]) < life then
      wake(next_up) -- or it could sleep past the end of so short a lease
    end
    return grant(found, ARGV[6])
  end
else
  wait = head_life
end

if not first and (found == 1 or pruned) then
  wake(head)
end
if patience > 0 then
  ticket = join(process, ticket, patience)
end
-- A key lives through the millisecond in which its PTTL is 0.
return { status, found, math.max(wait, 0) + 1, digits(ticket) }
