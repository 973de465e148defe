-- The script that looks at locks and breaks them. call.lua says how to call it.

--#include call.lua
--#include basics.lua
--#include serve.lua
--#include queue.lua
--#include redisson.lua
--#include key.lua

--#include status.lua
--#include parties.lua
--#include remove.lua

return serve()
