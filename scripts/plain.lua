-- The two usual requests: to take an exclusive lock that nobody has or waits for,
-- and to free one that nobody waits for. One EXISTS serves a whole run of them.
-- What is not answered here is left to its operation.

local answered = true
do
  local try, at, k, i = redis.pcall, 3, 1, 0
  while ARGV[at] do
    local plain, count = ARGV[at], ARGV[at + 1] + 0
    local last = k + count * ARGV[at + 2] - 1
    if plain == 'free' then
      for n = 1, count do
        freed[i + n] = try('HDEL', KEYS[k + 2 * n - 2], process .. ':' .. ARGV[at + 3 + n]) == 1
      end
    end
    local all_absent = plain ~= '' and count > 1 and try('EXISTS', unpack(KEYS, k, last)) == 0
    for n = 1, count do
      local lock, reply = KEYS[k + 2 * n - 2], false
      i = i + 1
      if plain == '' or not (all_absent or try('EXISTS', lock, KEYS[k + 2 * n - 1]) == 0) then
        reply = false
      elseif plain ~= 'free' then
        reply = try('HSET', lock, process .. ':' .. ARGV[at + 3 + n], '1')
        if reply == 1 then
          reply = try('PEXPIRE', lock, plain) -- its 1 is DONE
          if reply ~= 1 then -- denied by an ACL: leave no lock that never expires
            try('DEL', lock)
          end
        end
      elseif freed[i] then
        local channel = redisson_channel(lock)
        announced[i] = try(publish, channel, '0')
        reply = announced[i] == 0 and (publish == 'PUBLISH' or try('PUBSUB', 'NUMSUB', channel)[2] == 0) and DONE
      end
      replies[i], answered = reply, answered and reply
    end
    at, k = at + 4 + count, last + 1
  end
end
