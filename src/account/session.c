#include "account/session.h"

#include "base/clock.h"
#include "base/text.h"
#include "store/login_record.h"

#define TICKET_MS (60 * CLOCK_SECOND)
#define SESSION_MS (12 * 3600 * CLOCK_SECOND)
#define MAX_PASSES_OF_A_KEY 100

static bool make_pass(struct store *store, const struct caller *caller, const char *prefix, int64_t life_ms,
                      struct pass *pass, struct error *err)
{
    int64_t now = clock_wall();
    *pass = (struct pass){credential_new(prefix), now + life_ms};
    return store_add_pass(store, credential_hash(pass->token.text).text, caller->key_id.text,
                          pass->expires_at, now, MAX_PASSES_OF_A_KEY, err);
}

bool session_make_ticket(struct store *store, const struct caller *caller, struct pass *ticket,
                         struct error *err)
{
    if (*caller->session.text) {
        error_fill(err, ERROR_FORBIDDEN, "A session cannot begin another, or it would never end");
        return error_hint(err, "Run `sandpen console`.");
    }
    return caller_may(caller, PERMISSION_ANY_KEY, err)
           && make_pass(store, caller, CREDENTIAL_TICKET, TICKET_MS, ticket, err);
}

bool session_begin(struct store *store, const char *ticket, struct pass *session, struct error *err)
{
    struct id_text key_id = {0};
    if (text_starts_with(ticket, CREDENTIAL_TICKET)
        && !store_take_pass(store, credential_hash(ticket).text, clock_wall(), &key_id, err))
        return false;
    if (!*key_id.text) {
        error_fill(err, ERROR_UNAUTHORIZED, "That ticket has been used, has expired or never was");
        return error_hint(err, "Run `sandpen console` again.");
    }
    struct caller caller;
    return caller_from_key_id(store, key_id.text, &caller, err)
           && make_pass(store, &caller, CREDENTIAL_SESSION, SESSION_MS, session, err);
}

bool session_end(struct store *store, const struct caller *caller, struct error *err)
{
    struct id_text key_id;
    if (!*caller->session.text)
        return error_set(err, ERROR_CONFLICT, "This request was made with a key, and not in a session");
    return store_take_pass(store, caller->session.text, clock_wall(), &key_id, err);
}
