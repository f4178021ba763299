/* The operator's settings: sandpen.conf in the state folder, read once as the server starts.
 *
 *     # A comment
 *     [section]
 *     name = value
 *
 * A setting is known as "section.name". Each feature asks for its own, and config_check_all_known then
 * refuses any that nobody asked for, so that a misspelt limit is never ignored. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define CONFIG_FILE "sandpen.conf"
#define CONFIG_MAX_SIZE (256 * KIB)

struct config;

/* A file that is not there has no settings. */
struct config *config_load(const char *path, struct error *err);
struct config *config_parse(struct bytes text, struct error *err);
void config_free(struct config *config);
DEFINE_AUTO(config, config_free)

/* NULL if it is not set. It lives as long as `config`. */
const char *config_text(struct config *config, const char *name);
/* These leave the value as it was if it is not set. */
MUST_USE bool config_flag(struct config *config, const char *name, bool *value, struct error *err);
MUST_USE bool config_number(struct config *config, const char *name, uint64_t min, uint64_t max,
                            uint64_t *value, struct error *err);
/* The whole name of a section's setting number `index`, or NULL past the last. */
const char *config_name_at(const struct config *config, const char *section, size_t index);

/* Puts the setting's place in the file before the error's message. False, like error_wrap. */
bool config_blame(const struct config *config, const char *name, struct error *err);
MUST_USE bool config_check_all_known(const struct config *config, struct error *err);
