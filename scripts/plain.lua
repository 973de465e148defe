-- The two usual requests: to take an exclusive lock that nobody has or waits for,
-- and to free one that nobody waits for. One EXISTS serves a whole run of them.
--
-- It notes only what is not DONE: an error, or false for what is left to its operation.

do
  local try, at, k, requests = redis.pcall, 1, 1, 0
  while ARGV[at] do
    local kind, count = ARGV[at], ARGV[at + 1] == '1' and 1 or ARGV[at + 1] + 0
    local frees = kind == 'PUBLISH' or kind == 'SPUBLISH'
    local plain = frees or string.byte(kind) ~= 45 -- a minus
    local last = k + count * (plain and 2 or -kind) - 1
    for n = 1, count do
      if not plain or (frees and try('HDEL', KEYS[k + 2 * n - 2], ARGV[at + 2 + n]) ~= 1) then
        replies[requests + n] = false
      end
    end
    local all_absent = plain and count > 1 and try('EXISTS', unpack(KEYS, k, last)) == 0
    for n = 1, count do
      local i, lock = requests + n, KEYS[k + 2 * n - 2]
      -- The lock counts twice, so that the sum says which of the two is there.
      local there = replies[i] == nil and (all_absent and 0 or try('EXISTS', lock, lock, KEYS[k + 2 * n - 1]))
      -- A node that is importing the slot refuses several keys of which one is missing, as the lock now is.
      if frees and there and there ~= 0 and there ~= 1 and try('EXISTS', lock) == 0 then
        there = 1
      end
      if frees and (there == 0 or there == 1) then
        local channel = redisson_channel(lock)
        local heard = try(kind, channel, '0')
        if heard ~= 0 or (kind == 'SPUBLISH' and try('PUBSUB', 'NUMSUB', channel)[2] ~= 0) then
          replies[i], unfinished[i] = false, heard
        elseif there == 1 then
          replies[i], unfinished[i] = false, QUEUE_REMAINS
        end
      elseif there ~= 0 then
        replies[i], unfinished[i] = false, frees and there and KEY_REMAINS
      else
        local written = try('HSET', lock, ARGV[at + 2 + n], '1')
        local expires = written == 1 and try('PEXPIRE', lock, kind)
        if not expires then
          replies[i] = written
        elseif expires ~= 1 then -- denied by an ACL: leave no lock that never expires
          replies[i] = expires
          try('DEL', lock)
        end
      end
    end
    requests, at, k = requests + count, at + 3 + count, last + 1
  end
end
