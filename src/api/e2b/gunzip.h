/* Unpacks gzip from a source, in constant memory. */
#pragma once

#include "sandbox/request.h"

struct gunzip *gunzip_new(struct source packed);
void gunzip_free(struct gunzip *gunzip);
DEFINE_AUTO(gunzip, gunzip_free)

/* It fails, and does not end, if the input is damaged or cut short. */
struct source gunzip_source(struct gunzip *gunzip);
