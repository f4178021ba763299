#pragma once

#include "api/call.h"
#include "store/approval_record.h"

MUST_USE bool api_reply_approval(struct call *call, int status, const struct approval_record *record,
                                 struct error *err);
