-- The loop of tier 3 and of the admin script. An operation takes a request, r, and returns its
-- reply. r is the section's terms, of which these three are common to all operations:
--
--   op       the operation
--   keys     how many KEYS each request has
--   sharded  messages go by SPUBLISH
--
-- serve adds what differs by request:
--
--   lock, queue, counter  its KEYS, as far as it has them
--   owner, serial         "<process>:<serial>", and the serial in that
--   position              its position in the queue, if it has one
--   unfinished            how far plain.lua got with a release: see call.lua

local operations = {} -- by op
local publish -- the command that sends the current section's messages

-- Gives each request that has no reply yet to its operation, and returns all the replies.
local function serve()
  local at = 1 -- where the section starts in ARGV
  local k = 1 -- where the request's keys start in KEYS
  local i = 1 -- the request's number in the call
  while ARGV[at] do
    local count = ARGV[at + 1] + 0
    local r = cjson.decode(ARGV[at + 2])
    local first_owner = at + 3
    if r.sharded then
      publish = 'SPUBLISH'
    else
      publish = 'PUBLISH'
    end

    for n = 0, count - 1 do
      if not replies[i] then
        r.lock = KEYS[k]
        if r.keys > 1 then
          r.queue = KEYS[k + 1]
        end
        if r.keys > 2 then
          r.counter = KEYS[k + 2]
        end
        r.owner = ARGV[first_owner + n]
        r.serial = string.sub(r.owner, #process + 2) + 0
        if r.positions then
          r.position = r.positions[n + 1] + 0
        end
        r.unfinished = unfinished[i]

        local ok, reply = pcall(operations[r.op], r)
        if ok and reply then
          replies[i] = reply
        else
          replies[i] = failure(reply)
        end
      end
      i = i + 1
      k = k + r.keys
    end
    at = first_owner + count
  end
  return replies
end
