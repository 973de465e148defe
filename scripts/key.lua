-- How to read a lock's key. It is a hash with an expiry, in one of two forms:
--
--   exclusive  one field, "<process>:<serial>"
--   shared     the field "mode", and for each process a share,
--              "<process>:<since>/<serial>/<permits>/<expiry>"
--
-- A field's value is its note. All else is in the fields' names, so that HKEYS reads it.
-- Serial 0 marks a stake that an operator has broken: see remove.lua.
--
-- A name can also be a key of the application. A key that does not expire is the
-- application's data, and is never read.

-- Starts every field that actorlock writes for an owner, as OwnerPrefix in layout.go.
local OURS = 'actorlock/'

-- The most fields of a hash that are read. A lock has fewer, since this is twice MAX_SHARERS.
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
    field = field,
    owner = who .. ':' .. since,
    process = who,
    since = since + 0,
    serial = serial + 0,
    permits = permits + 0,
    expiry = expiry + 0,
  }
end

local function share_field(who, since, serial, permits, expiry)
  return string.format('%s:%.0f/%.0f/%.0f/%.0f', who, since, serial, permits, expiry)
end

-- Returns the value of a field, or '' if the field is not ours or the user may not run HGET.
local function value_in(r, field)
  if is_ours(field) then
    local value = redis.pcall('HGET', r.lock, field)
    if type(value) == 'string' then
      return value
    end
  end
  return ''
end

-- Makes a write that changes nothing. That does two jobs:
--
--   A replica rejects it. Otherwise one that has yet to sync would say LOST of a key that its
--   primary has.
--
--   A server that is out of memory rejects a script only if its first write needs memory, which
--   this one does not. So a holder does not lose its lock to a full server.
local function begin_writing(r)
  local reply = redis.pcall('HDEL', r.lock, OURS)
  if type(reply) == 'table' and not string.find(reply.err or '', 'WRONGTYPE', 1, true) then
    error(reply)
  end
end

-- Returns up to MAX_FIELDS fields, or all of them to a user who may not run HRANDFIELD. For a key
-- that is no hash, it returns the error.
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

-- Returns what inspect does, for a key that nobody has.
local function free_key(ttl)
  return { ttl = ttl, others = {}, lapsed = {}, used = 0, soonest = math.huge, latest = 0 }
end

-- Returns what inspect does, for a key that is not in our form. fields is from fields_of.
local function foreign_key(r, ttl, fields)
  local key = free_key(ttl)
  if fields.err then
    local redis_type = redis.call('TYPE', r.lock).ok
    key.holder = redis_type
    key.unknown = true
    if redis_type == 'hash' then
      error(fields)
    elseif redis_type == 'string' then
      -- A string may be a secret and not a lock, so it is known by a digest.
      key.holder = 'string/' .. redis.sha1hex(redis.call('GETRANGE', r.lock, '0', '255'))
    end
    return key
  end

  local ours = {}
  local has_redisson_owner = false
  for _, field in ipairs(fields) do
    if is_ours(field) then
      table.insert(ours, field)
    elseif field ~= 'mode' then
      -- Redisson's owners are "<uuid>:<thread>", with ":write" after that of a write lock.
      local suffix = string.match(field, '^%x+%-%x+%-%x+%-%x+%-%x+:%-?%d+(.*)$')
      if suffix == '' or suffix == ':write' then
        has_redisson_owner = true
      else
        key.unknown = true
      end
      -- The fields come in any order, so name the least.
      if not key.holder or field <= key.holder then
        key.holder = field
      end
    end
  end
  if not has_redisson_owner then
    key.unknown = true
  end
  key.huge = fields[MAX_FIELDS] ~= nil
  if key.huge or not key.holder then -- a sample of a huge hash would name another field each time
    key.holder = 'hash'
  end
  if key.unknown and ours[1] then
    key.data = true
    key.intruders = ours
  end
  return key
end

-- Adds a shared lock's fields to key, and returns false if one is not a share. With
-- thousands of sharers this loop is all that a request costs, so it parses only their ends.
local function read_shares(key, fields)
  local byte = string.byte
  local sub = string.sub
  local tonumber = tonumber
  local SLASH = 47 -- the byte
  local ZERO = 48 -- the byte

  local moment = now()
  local own_prefix = process .. ':'
  local own_last_byte = byte(process, -1) -- rules out most other processes without making a string

  local others = key.others
  local count = 0 -- of others
  local used = 0
  local soonest = math.huge
  local latest = 0
  for i = 1, #fields do
    local field = fields[i]
    local permits, expiry
    -- A share ends in "/<permits>/<expiry>", and as a rule those have one digit and sixteen.
    local before, digit, after = byte(field, -19, -17)
    if before == SLASH and after == SLASH then
      permits = digit - ZERO
      expiry = tonumber(sub(field, -16))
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
    elseif byte(field, #process) == own_last_byte and sub(field, 1, #own_prefix) == own_prefix then
      key.share = parse_share(field)
      key.serial = key.share.serial
    else
      count = count + 1
      others[count] = field
      used = used + permits
      if expiry < soonest then
        soonest = expiry
      end
      if expiry > latest then
        latest = expiry
      end
    end
  end
  key.used = used
  key.soonest = soonest
  key.latest = latest
  return count == 0 or is_ours(others[1])
end

-- Reads a lock, and returns the table that the operations call key:
--
--   ttl        its PTTL
--   holder     the owner of an exclusive lock, whichever client wrote it; nil if free or shared
--   serial     the serial under which this process has the lock or a share; nil if it has neither
--   share      this process's live share, parsed
--   others     the fields of the other live shares, in no order
--   used       the permits of those others
--   soonest    the first of their expiries, or math.huge
--   latest     the last of their expiries, or 0
--   lapsed     the fields of the shares that have expired
--   unknown    the key is neither ours nor Redisson's
--   huge       it is a hash of which only a sample was read
--   data       it is no lock at all
--   intruders  the fields of ours that are in such data, if any
--
-- give_up in stake.lua may add:
--
--   vacant     this request has freed the lock, and Redisson has nobody waiting for it
local function inspect(r)
  local key = free_key(redis.call('PTTL', r.lock))
  if is_permanent(key.ttl) then
    key.holder = 'data'
    key.unknown = true
    key.data = true
    return key
  elseif key.ttl == -2 then -- the key does not exist
    return key
  end

  local fields = fields_of(r)
  if not fields[2] and is_ours(fields[1]) then
    key.holder = fields[1]
    if string.sub(key.holder, 1, #process + 1) == process .. ':' then
      key.serial = tonumber(string.sub(key.holder, #process + 2)) -- nil for a stand-in
    end
    return key
  end

  local is_foreign
  if fields.err or fields[MAX_FIELDS] then
    is_foreign = true
  elseif fields[2] then
    is_foreign = not read_shares(key, fields)
  else
    is_foreign = fields[1] ~= nil
  end
  if is_foreign then
    return foreign_key(r, key.ttl, fields)
  end
  return key
end

local function is_taken(key)
  return key.holder or key.share or key.others[1]
end

-- Drops the lapsed shares, and makes the key last as long as the latest of the rest. With no
-- share left it deletes the key, even if that is an exclusive lock.
local function trim(r, key)
  local latest = key.latest
  if key.share then
    latest = math.max(latest, key.share.expiry)
  end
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
