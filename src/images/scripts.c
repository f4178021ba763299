#include "images/scripts.h"

#include "images/script_texts.h"

const char script_build_image[] = SCRIPT_BUILD_IMAGE;
const char script_import_image[] = SCRIPT_IMPORT_IMAGE;
const char script_install[] = SCRIPT_INSTALL;
