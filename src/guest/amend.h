/* Serves REQUEST_AMEND: small changes to the image's settings, made as root in one step. */
#pragma once

#include "guest/channel.h"

MUST_USE bool amend_dispatch(struct channel *channel, struct failure *failure);
