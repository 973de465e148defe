-- The script that looks at locks and breaks them. call.lua says how to call it.
--
-- Unlike locks.lua, it has no tiers: serve gives every request to its operation.

-- What it shares with locks.lua.
--#include call.lua
--#include basics.lua
--#include serve.lua
--#include queue.lua
--#include redisson.lua
--#include key.lua

-- Its operations.
--#include status.lua
--#include parties.lua
--#include remove.lua

return serve()
