-- Tier 1 serves the two usual requests: to take an exclusive lock that nobody has or waits
-- for, and to free one that nobody waits for. One EXISTS serves a whole section of them.
--
-- It writes to replies and unfinished only for a request that is not simply DONE. call.lua has
-- tables of what those two, and a section's kind, may each be.
--
-- Every lock comes this way, so add no function, table, string operation or command.

do
  local try = redis.pcall
  local MINUS = 45 -- the byte

  -- EXISTS is given the lock twice and the queue once, so its sum says which of them is there.
  local NEITHER = 0
  local ONLY_QUEUE = 1

  -- Where the section starts: in ARGV, in KEYS, and among the call's requests.
  local at = 1
  local first_key = 1
  local first_request = 1

  while ARGV[at] do
    local kind = ARGV[at]
    local count = 1
    if ARGV[at + 1] ~= '1' then -- to compare text is cheaper than to convert it
      count = ARGV[at + 1] + 0
    end
    local first_owner = at + 3
    local last_key = first_key + 2 * count - 1

    if kind == 'PUBLISH' or kind == 'SPUBLISH' then
      -- Releases. First remove each owner, which deletes its key if that has no other field.
      for n = 0, count - 1 do
        local lock = KEYS[first_key + 2 * n]
        local owner = ARGV[first_owner + n]
        if try('HDEL', lock, owner) ~= 1 then
          replies[first_request + n] = false
        end
      end

      -- Then see what is left of each lock, and tell Redisson's waiters of those that are free.
      local all_absent = count > 1 and try('EXISTS', unpack(KEYS, first_key, last_key)) == 0
      for n = 0, count - 1 do
        local i = first_request + n
        if replies[i] == nil then
          local k = first_key + 2 * n
          local lock = KEYS[k]
          local present = NEITHER
          if not all_absent then
            local queue = KEYS[k + 1]
            present = try('EXISTS', lock, lock, queue)
            -- A Cluster node that is importing the slot gives an error for several keys of which
            -- one is missing, as the lock now is. So ask about the lock alone.
            if present and present ~= NEITHER and present ~= ONLY_QUEUE and try('EXISTS', lock) == 0 then
              present = ONLY_QUEUE
            end
          end

          if present == NEITHER or present == ONLY_QUEUE then
            local channel = redisson_channel(lock)
            local heard = try(kind, channel, '0')
            -- SPUBLISH does not reach a Redisson that has sharding turned off, so count those apart.
            if heard ~= 0 or (kind == 'SPUBLISH' and try('PUBSUB', 'NUMSUB', channel)[2] ~= 0) then
              replies[i] = false
              unfinished[i] = heard
            elseif present == ONLY_QUEUE then
              replies[i] = false
              unfinished[i] = QUEUE_REMAINS
            end
          else
            replies[i] = false
            if present then
              unfinished[i] = KEY_REMAINS
            end
          end
        end
      end

    elseif string.byte(kind) ~= MINUS then
      -- Acquires. Each is granted if neither its lock nor its queue exists.
      local ttl = kind
      local all_absent = count > 1 and try('EXISTS', unpack(KEYS, first_key, last_key)) == 0
      for n = 0, count - 1 do
        local i = first_request + n
        local k = first_key + 2 * n
        local lock = KEYS[k]
        local queue = KEYS[k + 1]
        if all_absent or try('EXISTS', lock, lock, queue) == NEITHER then
          local owner = ARGV[first_owner + n]
          local written = try('HSET', lock, owner, '1')
          local expires
          if written == 1 then
            expires = try('PEXPIRE', lock, ttl)
          end
          if not expires then -- HSET has failed, and its error is the reply
            replies[i] = written
          elseif expires ~= 1 then -- denied by an ACL: leave no lock that never expires
            replies[i] = expires
            try('DEL', lock)
          end
        else
          replies[i] = false
        end
      end

    else
      -- Any other section is left to the next tier.
      local keys_each = -kind
      last_key = first_key + keys_each * count - 1
      for n = 0, count - 1 do
        replies[first_request + n] = false
      end
    end

    at = first_owner + count
    first_key = last_key + 1
    first_request = first_request + count
  end
end
