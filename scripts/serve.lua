-- Every request has these terms:
--
--   op       the operation
--   keys     how many each request has
--   sharded  messages go by SPUBLISH

local operations, publish = {}, nil

-- Gives each unanswered request to its operation, as one table.
local function serve()
  local at, k, i = 1, 1, 0
  while ARGV[at] do
    local count, r = ARGV[at + 1] + 0, cjson.decode(ARGV[at + 2])
    publish = r.sharded and 'SPUBLISH' or 'PUBLISH'
    for n = 1, count do
      i = i + 1
      if not replies[i] then
        r.lock, r.queue, r.counter = KEYS[k], r.keys > 1 and KEYS[k + 1], r.keys > 2 and KEYS[k + 2]
        r.owner, r.unfinished = ARGV[at + 2 + n], unfinished[i]
        r.position = r.positions and r.positions[n] + 0
        r.serial = string.sub(r.owner, #process + 2) + 0
        local ok, reply = pcall(operations[r.op], r)
        replies[i] = ok and reply or failure(reply)
      end
      k = k + r.keys
    end
    at = at + 3 + count
  end
  return replies
end
