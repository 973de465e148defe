-- What every operation needs.

-- Every number goes to Redis through this. Lua's own conversion rounds a time, an
-- integer format overflows on a 32-bit server, and Redis 7.2 writes a round number
-- with an exponent, which its own commands then refuse.
local function digits(n)
  return string.format('%.0f', n)
end

local time
local function now()
  if not time then
    local parts = redis.call('TIME')
    time = parts[1] * 1000000 + parts[2]
  end
  return time
end

-- Makes a queue last at least so long, and a little longer, which spares the next calls a write.
local function keep_queue(queue, ttl)
  if redis.call('PTTL', queue) < ttl then
    redis.call('PEXPIRE', queue, digits(ttl + 100))
  end
end

local decoded = {}

-- Gives each unanswered request to its operation, as one table. An error becomes the
-- reply of its own request. Returns the set of operations that are still needed, if any.
local function serve(operations)
  local at, k, i, needed = 3, 1, 0, nil
  while ARGV[at] do
    local count, keys, terms = ARGV[at + 1] + 0, ARGV[at + 2] + 0, ARGV[at + 3]
    for n = 1, count do
      i = i + 1
      if not replies[i] then
        local r, serial = decoded[terms] or cjson.decode(terms), ARGV[at + 3 + n]
        decoded[terms] = r
        r.lock, r.queue, r.counter = KEYS[k], keys > 1 and KEYS[k + 1], keys > 2 and KEYS[k + 2]
        r.serial, r.owner, r.freed = serial + 0, process .. ':' .. serial, freed[i]
        local ok, reply = true, false
        if operations[r.op] then
          ok, reply = pcall(operations[r.op], r)
        end
        replies[i] = (ok or type(reply) == 'table') and reply or not ok and { err = tostring(reply) }
        if not replies[i] then
          needed = needed or {}
          needed[r.op] = true
        end
      end
      k = k + keys
    end
    at = at + 4 + count
  end
  return needed
end
