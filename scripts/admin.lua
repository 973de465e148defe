-- The script that looks at locks and breaks them. call.lua says how to call it.

--#include call.lua
--#include serve.lua
--#include place.lua
--#include handover.lua
--#include redisson.lua
--#include queue.lua
--#include key.lua

local operations = {}
--#include status.lua
--#include parties.lua
--#include remove.lua

serve(operations)
return replies
