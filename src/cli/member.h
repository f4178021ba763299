/* A channel's member as it is typed. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* The API's object for AGENT[,RULE]... A pattern takes all that follows it, commas included. */
json_t *member_parse(const char *text, struct error *err);
