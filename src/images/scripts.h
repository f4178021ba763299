/* The scripts of the top folder `images`, which builds run in their sandboxes. */
#pragma once

extern const char script_build_image[], script_import_image[], script_install[];
