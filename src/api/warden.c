#include "api/warden.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/ticker.h"

#define ROUND_MS CLOCK_SECOND

struct warden {
    struct store *store;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct ward *wards;
    struct ward *visited; /* It cannot leave, though the lock is free. */
    struct ticker *ticker;
};

/* Shutting only the reading side ends the request's waits, and still lets it tell the client why. A client
 * can keep a transfer from ever waiting, so the next round shuts the rest. */
static void visit(struct store *store, struct ward *ward)
{
    if (ward->dismissed) {
        shutdown(ward->socket, SHUT_RDWR);
    } else if (!caller_still_may(store, ward->caller, ward->needs, &ward->why)) {
        ward->dismissed = true;
        shutdown(ward->socket, SHUT_RD);
    }
}

static int64_t make_round(void *context)
{
    struct warden *warden = context;
    LOCKED(&warden->lock);
    int64_t recent = clock_now() - ROUND_MS;
    for (struct ward *ward = warden->wards; ward; ward = ward->next) {
        if (ward->entered_at > recent)
            continue;
        warden->visited = ward;
        pthread_mutex_unlock(&warden->lock);
        visit(warden->store, ward);
        pthread_mutex_lock(&warden->lock);
        warden->visited = NULL;
        pthread_cond_broadcast(&warden->changed);
    }
    return ROUND_MS;
}

struct warden *warden_start(struct store *store, struct error *err)
{
    AUTO(warden) warden = NEW(struct warden);
    *warden = (struct warden){store, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return (warden->ticker = ticker_start(make_round, warden, err)) ? TAKE(warden) : NULL;
}

void warden_stop(struct warden *warden)
{
    if (warden)
        ticker_stop(warden->ticker);
    free(warden);
}

void warden_enter(struct warden *warden, struct ward *ward)
{
    ward->entered_at = clock_now();
    LOCKED(&warden->lock);
    ward->next = warden->wards;
    ward->link = &warden->wards;
    if (ward->next)
        ward->next->link = &ward->next;
    warden->wards = ward;
}

void warden_leave(struct warden *warden, struct ward *ward)
{
    LOCKED(&warden->lock);
    while (warden->visited == ward)
        pthread_cond_wait(&warden->changed, &warden->lock);
    *ward->link = ward->next;
    if (ward->next)
        ward->next->link = ward->link;
}
