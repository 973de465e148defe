-- The script that takes, keeps and frees locks. call.lua says how to call it.
--
-- Every operation may run twice, and late. None touches what a higher serial of
-- its own process wrote, or what another process holds.
--
-- Redis defines a script's functions anew on every call, and each costs a third
-- as much as a command. So a call gets no further down this page than it must:
-- plain.lua serves locks that nobody else wants, busy.lua those that processes take
-- turns at, and the operations serve any request.

--#include call.lua
--#include plain.lua
if next(replies) == nil then
  return DONE
end

--#include basics.lua
--#include busy.lua
if not needed then
  return replies
end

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
