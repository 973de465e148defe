-- The script that takes, keeps and frees locks. call.lua says how to call it, and Words in
-- docs/how-it-works.md explains stake, serial, place, heir, stand-in, wake and notice.
--
-- Every operation may run twice, and late. None touches what a higher serial of
-- its own process wrote, or what another process holds.
--
-- Redis defines a script's functions anew on every call, and each costs a third as much as
-- a command. So the script has three tiers, and a call returns after the first that leaves
-- no request unanswered. For the same reason, some long functions are not split.

-- Tier 1 serves locks that nobody else wants.
--#include call.lua
--#include plain.lua
if next(replies) == nil then
  return DONE
end

-- Tier 2 serves the usual requests for locks that our processes contend for.
--#include basics.lua
--#include busy.lua
if not needed then
  return replies
end

-- Tier 3, the operations, serves any request. Only those that the call needs are defined.
--#include serve.lua
--#include queue.lua
--#include redisson.lua
--#include inheritance.lua
--#include key.lua
--#include stake.lua
if needed.acquire then
  --#include acquire.lua
end
if needed.renew or needed.restore then
  --#include renew.lua
end
if needed.release or needed.transfer then
  --#include release.lua
end
if needed.fence then
  --#include fence.lua
end
if needed.check then
  --#include check.lua
end

return serve()
