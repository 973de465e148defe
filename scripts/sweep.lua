-- The script that frees the entries which Redis's tracking table has for absent keys.
-- Only a write does that, so each of KEYS that is absent is made and deleted. No client sees
-- it in between, here or on a replica. A key that exists is left as it is.
--
-- It uses no command that only reads, such as EXISTS. It runs on a connection that tracks,
-- where that would have Redis 6 and 7 track all of KEYS again.

for _, key in ipairs(KEYS) do
  local made = redis.call('SET', key, '', 'NX', 'PX', '1') -- the expiry is for a user who may not run DEL
  if made then
    redis.call('DEL', key)
  end
end
