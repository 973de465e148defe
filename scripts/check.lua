-- check reads whether this process still has a stake that nobody has broken. It changes
-- nothing, and finds the losses of which no notice tells, or none is heard.
--
-- Replies  DONE or LOST, which is only a reason to renew

function operations.check(r)
  local serial = inspect(r).serial
  return serial and serial > 0 and DONE or LOST
end
