/* Projects. Whatever belongs to one carries its name. */
#pragma once

#include "store/store.h"

#define PROJECT_DEFAULT "default"
#define PROJECT_MAX_NAME 63

/* A struct, so that it can be assigned. */
struct project_name {
    char text[PROJECT_MAX_NAME + 1];
};
