-- Writes the fencing counter. With the term counter_ttl, it expires that long after the
-- server's clock has passed it. A token that is then taken from the clock is still higher.
local function set_counter(r, token)
  if r.counter_ttl then
    local ahead = math.max(token - now(), 0) / 1000
    redis.call('SET', r.counter, digits(token), 'PX', digits(ahead + r.counter_ttl))
  else
    redis.call('SET', r.counter, digits(token))
  end
end
