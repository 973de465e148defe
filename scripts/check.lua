-- check reads whether this process still has a stake that nobody has broken. It changes
-- nothing, and stands in for the notices that a process cannot hear.
--
-- Replies  DONE or LOST, which is only a reason to renew

function operations.check(r)
  local serial = inspect(r).serial
  return serial and serial > 0 and DONE or LOST
end
