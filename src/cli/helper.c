#include "cli/helper.h"

#include <sys/eventfd.h>

#include "base/memory.h"
#include "base/thread.h"

struct helper {
    pthread_t thread;
    struct client *client;
    int stop;
    helper_job *job;
    void *context;
};

static void *run(void *argument)
{
    struct helper *helper = argument;
    helper->job(helper->client, helper->stop, helper->context);
    return NULL;
}

static void helper_free(struct helper *helper)
{
    client_free(helper->client);
    fd_close(&helper->stop);
    free(helper);
}

struct helper *helper_start(const struct client *parent, helper_job *job, void *context, struct error *err)
{
    int stop = eventfd(0, EFD_CLOEXEC);
    if (stop < 0) {
        error_fill_errno(err, "making an eventfd");
        return NULL;
    }
    struct helper *helper = NEW(struct helper);
    *helper = (struct helper){.client = client_new(client_endpoint(parent), stop), stop, job, context};
    if (thread_create(&helper->thread, run, helper, err))
        return helper;
    helper_free(helper);
    return NULL;
}

void helper_stop(struct helper *helper)
{
    if (!helper)
        return;
    eventfd_write(helper->stop, 1);
    pthread_join(helper->thread, NULL);
    helper_free(helper);
}
