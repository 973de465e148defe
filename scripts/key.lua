-- The lock's key is a hash with an expiry, in one of two forms:
--
--   exclusive  one field, "<process>:<serial>"
--   shared     the field "mode", and for each process a share,
--              "<process>:<since>/<serial>/<permits>/<expiry>"
--
-- A field's value is its note. All else is in the names, so that HKEYS reads it.
-- Serial 0 marks a stake that an operator has broken: see remove.lua.
--
-- A name can also be a key of the application. A key that does not expire is its
-- data, and is never read.

local OURS = 'actorlock/'

-- No more of a hash is read. A lock has fewer fields, since this is twice MAX_SHARERS.
local MAX_FIELDS = 8192

-- An expiry beyond 150 years stands for none, where the user may not run PERSIST.
local FOR_EVER = 150 * 365 * 86400000

local function is_permanent(ttl)
  return ttl == -1 or ttl > FOR_EVER
end

local function is_ours(field)
  return field and string.sub(field, 1, #OURS) == OURS
end

local function parse_share(field)
  local who, since, serial, permits, expiry = string.match(field, '^(.*):(%d+)/(%d+)/(%d+)/(%d+)$')
  return {
    field = field, owner = who .. ':' .. since, process = who,
    since = since + 0, serial = serial + 0, permits = permits + 0, expiry = expiry + 0,
  }
end

local function share_field(who, since, serial, permits, expiry)
  return string.format('%s:%.0f/%.0f/%.0f/%.0f', who, since, serial, permits, expiry)
end

-- Returns the value of an owner's field, or '' to a user who may not run HGET.
local function value_in(r, field)
  local value = is_ours(field) and redis.pcall('HGET', r.lock, field)
  return type(value) == 'string' and value or ''
end

-- Makes a write that changes nothing. It does two jobs:
--   A replica refuses it. Otherwise one that has yet to sync would say LOST of a key that its primary has.
--   A full server refuses a script only if its first write needs memory. A holder must not lose its lock to that.
local function begin_writing(r)
  local reply = redis.pcall('HDEL', r.lock, OURS)
  if type(reply) == 'table' and not string.find(reply.err or '', 'WRONGTYPE', 1, true) then
    error(reply)
  end
end

-- Returns up to MAX_FIELDS fields, or all of them to a user who may not run HRANDFIELD.
--
-- A holder reads them all too, or it could miss its own field among the data that it has written,
-- which would then expire. That happens once, since a holder that finds so many has lost its lock.
local function fields_of(r)
  local fields = redis.pcall('HRANDFIELD', r.lock, digits(MAX_FIELDS)) or {}
  if fields.err or (r.held and fields[MAX_FIELDS]) then
    return redis.pcall('HKEYS', r.lock)
  end
  return fields
end

local function free_key(ttl)
  return { ttl = ttl, others = {}, lapsed = {}, used = 0, soonest = math.huge, latest = 0 }
end

-- Returns what inspect does, for a key that is not in our form.
local function foreign_key(r, ttl, fields)
  local key = free_key(ttl)
  if fields.err then
    -- A string may be a secret and not a lock, so it is known by a digest.
    key.holder, key.unknown = redis.call('TYPE', r.lock).ok, true
    if key.holder == 'hash' then
      error(fields)
    elseif key.holder == 'string' then
      key.holder = 'string/' .. redis.sha1hex(redis.call('GETRANGE', r.lock, '0', '255'))
    end
    return key
  end
  local ours, redissons = {}, false
  for _, field in ipairs(fields) do
    if is_ours(field) then
      table.insert(ours, field)
    elseif field ~= 'mode' then
      local rest = string.match(field, '^%x+%-%x+%-%x+%-%x+%-%x+:%-?%d+(.*)$')
      redissons = rest == '' or rest == ':write'
      key.unknown = key.unknown or not redissons
      key.holder = key.holder and key.holder < field and key.holder or field
    end
  end
  key.unknown = key.unknown or not redissons
  key.huge = fields[MAX_FIELDS] ~= nil
  key.holder = not key.huge and key.holder or 'hash' -- a sample names another field each time
  if key.unknown and ours[1] then
    key.data, key.intruders = true, ours
  end
  return key
end

-- Adds a shared lock's fields to key, and returns false if one is not a share. With
-- thousands of sharers this loop is all that a request costs, so it parses only their ends.
local function read_shares(key, fields)
  local byte, sub, tonumber, others, moment = string.byte, string.sub, tonumber, key.others, now()
  local mine, SLASH, ZERO = process .. ':', 47, 48
  local last_of_mine = byte(process, -1)
  local n, used, soonest, latest = 0, 0, math.huge, 0
  for i = 1, #fields do
    local field = fields[i]
    local before, digit, after = byte(field, -19, -17)
    local permits, expiry = 0, nil
    if before == SLASH and after == SLASH then -- the usual end: one digit, and sixteen
      permits, expiry = digit - ZERO, tonumber(sub(field, -16))
    else
      permits, expiry = string.match(field, '/(%d+)/(%d+)$', -28)
      expiry = expiry and expiry + 0
    end
    if not expiry then
      if field ~= 'mode' then
        return false
      end
    elseif expiry <= moment then
      if not is_ours(field) then
        return false
      end
      table.insert(key.lapsed, field)
    elseif byte(field, #process) == last_of_mine and sub(field, 1, #mine) == mine then
      key.share = parse_share(field)
      key.serial = key.share.serial
    else
      n, used = n + 1, used + permits
      others[n] = field
      soonest, latest = expiry < soonest and expiry or soonest, expiry > latest and expiry or latest
    end
  end
  key.used, key.soonest, key.latest = used, soonest, latest
  return n == 0 or is_ours(others[1])
end

-- Reads a lock, and returns:
--   ttl        its PTTL
--   holder     the owner of an exclusive lock, of whatever making
--   serial     under which this process has the lock or its share
--   share      this process's, parsed
--   others     the fields of the other live shares, in no order
--   used       their permits, and soonest and latest, their expiries
--   lapsed     the fields of the shares that have
--   unknown    the key is neither ours nor Redisson's
--   huge       it is a hash of which only a sample was read
--   data       it is no lock at all, and intruders, any fields of ours that are in it
local function inspect(r)
  local key = free_key(redis.call('PTTL', r.lock))
  if is_permanent(key.ttl) then
    key.holder, key.unknown, key.data = 'data', true, true
    return key
  end
  local fields = key.ttl == -2 and {} or fields_of(r)
  if not fields[2] and is_ours(fields[1]) then
    key.holder = fields[1]
    if string.sub(key.holder, 1, #process + 1) == process .. ':' then
      key.serial = tonumber(string.sub(key.holder, #process + 2)) -- nil for a bar
    end
  elseif fields.err or fields[MAX_FIELDS] or (fields[1] and not (fields[2] and read_shares(key, fields))) then
    return foreign_key(r, key.ttl, fields)
  end
  return key
end

local function is_taken(key)
  return key.holder or key.share or key.others[1]
end

-- Drops the lapsed shares, and makes the key last as long as the latest of the rest.
local function trim(r, key)
  local latest = math.max(key.latest, key.share and key.share.expiry or 0)
  if latest == 0 then
    redis.call('DEL', r.lock)
  else
    for _, field in ipairs(key.lapsed) do
      redis.call('HDEL', r.lock, field)
    end
    key.ttl = ms_until(latest)
    redis.call('PEXPIRE', r.lock, digits(key.ttl))
  end
  key.lapsed = {}
end
