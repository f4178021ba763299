/* The user's web browser. */
#pragma once

#include <stdbool.h>

/* Hands an http or https URL to $BROWSER or, on a desktop, to xdg-open, and does not wait. False if there is
 * no browser to try. */
bool browser_open(const char *url);
