-- Writes token to the fencing counter. Without the term counter_ttl, the counter never expires.
--
-- Tokens are taken from the server's clock, in microseconds, so a lock that has no counter gets
-- tokens that are as high as the clock. That is safe only once the clock has passed every earlier
-- token. So if token is ahead of the clock, counter_ttl counts from when the clock reaches it.
local function set_counter(r, token)
  if r.counter_ttl then
    local ahead = math.max(token - now(), 0) / 1000 -- in milliseconds
    redis.call('SET', r.counter, digits(token), 'PX', digits(ahead + r.counter_ttl))
  else
    redis.call('SET', r.counter, digits(token))
  end
end
