-- What every operation needs. Terms:
--
--   op       the operation
--   keys     how many each request has
--   sharded  messages go by SPUBLISH

local process, publish -- the same for all requests of a call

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

local decoded = {}

-- Gives each unanswered request to its operation, as one table. An error becomes the
-- reply of its own request. Returns the set of operations that are still needed, if any.
local function serve(operations)
  local at, k, i, needed = 1, 1, 0, nil
  while ARGV[at] do
    local count, terms = ARGV[at + 1] + 0, ARGV[at + 2]
    local r = decoded[terms] or cjson.decode(terms)
    local keys = r.keys
    decoded[terms], publish = r, r.sharded and 'SPUBLISH' or 'PUBLISH'
    process = process or string.match(ARGV[at + 3], '^(.*):')
    for n = 1, count do
      i = i + 1
      if not replies[i] then
        r.lock, r.queue, r.counter = KEYS[k], keys > 1 and KEYS[k + 1], keys > 2 and KEYS[k + 2]
        r.owner, r.freed = ARGV[at + 2 + n], freed[i]
        r.serial = string.sub(r.owner, #process + 2) + 0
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
    at = at + 3 + count
  end
  return needed
end
