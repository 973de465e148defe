-- check reads whether this process still has a stake that nobody has broken. It changes
-- nothing. It finds a loss for which no notice is sent, or whose notice was not heard.
--
-- Replies  DONE or LOST. The process takes LOST only as a reason to renew now.

function operations.check(r)
  local serial = inspect(r).serial
  if serial and serial > 0 then
    return DONE
  end
  return LOST
end
