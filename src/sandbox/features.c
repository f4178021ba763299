#include "sandbox/features.h"

#include "sandbox/internal.h"
#include "sandbox/trust.h"

/* Previews are not here, as a copy must not answer to its source's tokens. Nor are cells: all that is known
 * of them is in the sandbox. */
static const struct {
    const char *name;
    bool needs_memory; /* A copy of the disk alone does not inherit it. */
    bool (*attach)(struct sandbox *sandbox, struct error *err);
    bool (*bequeath)(struct sandbox *sandbox, json_t *part, struct error *err);
    bool (*inherit)(struct sandbox *copy, json_t *part, struct error *err);
} features[] = {
    {"trust", false, NULL, trust_bequeath, trust_inherit},
    {"network", false, NULL, sandbox_bequeath_network, sandbox_inherit_network},
    {"processes", true, process_resume_all, process_bequeath, process_inherit},
};

bool features_attach(struct sandbox *sandbox, struct error *err)
{
    for (size_t i = 0; i < COUNT(features); i++)
        if (features[i].attach && !features[i].attach(sandbox, err))
            return false;
    return true;
}

bool features_bequeath(struct sandbox *sandbox, bool with_memory, json_t *heritage, struct error *err)
{
    for (size_t i = 0; i < COUNT(features); i++) {
        if (features[i].needs_memory && !with_memory)
            continue;
        if (!json_object_get(heritage, features[i].name))
            json_object_set_new(heritage, features[i].name, json_object());
        if (!features[i].bequeath(sandbox, json_object_get(heritage, features[i].name), err))
            return false;
    }
    return true;
}

bool features_inherit(struct sandbox *copy, json_t *heritage, struct error *err)
{
    for (size_t i = 0; i < COUNT(features); i++) {
        json_t *part = json_object_get(heritage, features[i].name);
        if (part && !features[i].inherit(copy, part, err))
            return false;
    }
    return true;
}
