-- The two usual requests: to take an exclusive lock that nobody has or waits for,
-- and to free one that nobody waits for. One EXISTS serves a whole run of them.
--
-- It notes only what is not DONE: an error, or false for what is left to its operation.

local requests = 0
do
  local try, prefix, at, k = redis.pcall, process .. ':', 3, 1
  while ARGV[at] do
    local plain, count = ARGV[at], ARGV[at + 1] == '1' and 1 or ARGV[at + 1] + 0
    local last = k + count * (plain == '' and ARGV[at + 2] or 2) - 1
    if plain == 'free' then
      for n = 1, count do
        if try('HDEL', KEYS[k + 2 * n - 2], prefix .. ARGV[at + 3 + n]) ~= 1 then
          replies[requests + n] = false
        end
      end
    end
    local all_absent = plain ~= '' and count > 1 and try('EXISTS', unpack(KEYS, k, last)) == 0
    for n = 1, count do
      local i, lock = requests + n, KEYS[k + 2 * n - 2]
      if plain == '' or replies[i] == false then
        replies[i] = false
      elseif not (all_absent or try('EXISTS', lock, KEYS[k + 2 * n - 1]) == 0) then
        replies[i], freed[i] = false, plain == 'free'
      elseif plain == 'free' then
        local channel = redisson_channel(lock)
        local heard = try(publish, channel, '0')
        if heard ~= 0 or (publish == 'SPUBLISH' and try('PUBSUB', 'NUMSUB', channel)[2] ~= 0) then
          replies[i], freed[i] = false, heard
        end
      else
        local written = try('HSET', lock, prefix .. ARGV[at + 3 + n], '1')
        local expires = written == 1 and try('PEXPIRE', lock, plain)
        if not expires then
          replies[i] = written
        elseif expires ~= 1 then -- denied by an ACL: leave no lock that never expires
          replies[i] = expires
          try('DEL', lock)
        end
      end
    end
    requests, at, k = requests + count, at + 4 + count, last + 1
  end
end
