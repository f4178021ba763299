#include "sandbox/trust.h"

#include <string.h>

#include "sandbox/life.h"
#include "sandbox/trail.h"

static bool check_text(const char *name, const char *text, struct error *err)
{
    return (text && *text && strlen(text) <= SANDBOX_MAX_REASON)
           || error_set(err, ERROR_INVALID_REQUEST, "%s must be text of 1 to %d bytes", name,
                        SANDBOX_MAX_REASON);
}

/* With the sandbox's lock held. A copy that is starting may have no network yet. */
static bool check_state(const struct sandbox *sandbox, struct error *err)
{
    enum sandbox_state state = sandbox->record.state;
    if (state == SANDBOX_STARTING || state == SANDBOX_STOPPING)
        return error_set(err, ERROR_CONFLICT, "The sandbox is %s", sandbox_state_name(state));
    return state != SANDBOX_STOPPED || life_explain(&sandbox->record, err);
}

/* With the sandbox's lock held. The mark changes together with the trail, or not at all. */
static bool save(struct sandbox *sandbox, const char *reason, const char *type, json_t *detail,
                 struct error *err)
{
    struct store *store = sandbox->all->store;
    if (!store_begin(store, err))
        return false;
    struct audit_event event = trail_event(sandbox, type, NULL, json_incref(detail));
    if (!audit_commit(store, store_mark_sandbox(store, sandbox->record.id, reason, err), &event, err))
        return false;
    snprintf(sandbox->record.untrusted, sizeof(sandbox->record.untrusted), "%s", reason);
    return true;
}

static bool withdraw(struct sandbox *sandbox, const char *reason, struct error *err)
{
    LOCKED(&sandbox->lock);
    if (!check_state(sandbox, err))
        return false;
    network_set_untrusted(sandbox->network, true);
    json_auto_t *detail = json_pack("{s:o}", "reason", audit_text(reason));
    return *sandbox->record.untrusted || save(sandbox, reason, "trust.withdrawn", detail, err);
}

bool trust_withdraw(struct sandbox *sandbox, const char *reason, struct error *err)
{
    /* A paused sandbox outlasts a loss of power, so its mark must too. */
    return check_text("reason", reason, err) && withdraw(sandbox, reason, err)
           && store_flush(sandbox->all->store, err);
}

bool trust_restore(struct sandbox *sandbox, const struct caller *caller, const char *note, struct error *err)
{
    if (!caller_may(caller, PERMISSION_APPROVE, err) || (note && !check_text("note", note, err)))
        return false;
    LOCKED(&sandbox->lock);
    json_auto_t *detail =
        json_pack("{s:o, s:o}", "reason", audit_text(sandbox->record.untrusted), "note", audit_text(note));
    if (!check_state(sandbox, err)
        || (*sandbox->record.untrusted && !save(sandbox, "", "trust.restored", detail, err)))
        return false;
    network_set_untrusted(sandbox->network, false);
    return true;
}

bool trust_is_withdrawn(struct sandbox *sandbox)
{
    LOCKED(&sandbox->lock);
    return *sandbox->record.untrusted;
}

bool trust_bequeath(struct sandbox *sandbox, json_t *part, struct error *err)
{
    (void)err;
    LOCKED(&sandbox->lock);
    if (*sandbox->record.untrusted)
        json_object_set_new(part, "reason", audit_text(sandbox->record.untrusted));
    return true;
}

bool trust_inherit(struct sandbox *copy, json_t *part, struct error *err)
{
    LOCKED(&copy->lock);
    /* A fork's record is its source's, which may have been marked since it was saved. */
    json_auto_t *reason = json_incref(json_object_get(part, "reason")) ?: audit_text(copy->record.untrusted);
    json_auto_t *detail = json_pack("{s:O}", "reason", reason);
    return json_string_length(reason) == 0
           || save(copy, json_string_value(reason), "trust.inherited", detail, err);
}
