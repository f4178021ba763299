/* A copy's memory holds its source's background commands, so it gets their records, under the same ids. */
#include "base/text.h"
#include "sandbox/internal.h"
#include "store/command_record.h"

static void add_process(const struct command_record *record, void *processes)
{
    if (record->background)
        json_object_set_new(processes, id_text(ID_COMMAND, record->id).text,
                            json_pack("{s:s, s:O, s:s, s:s, s:b, s:I, s:I}", "key_id", record->key_id,
                                      "source", record->source, "cwd", record->cwd, "user", record->user,
                                      "pty", record->pty, "pid", (json_int_t)record->pid, "started_at",
                                      (json_int_t)record->started_at));
}

bool process_bequeath(struct sandbox *sandbox, json_t *processes, struct error *err)
{
    struct page page = {.limit = UINT32_MAX};
    do {
        if (!store_list_commands(sandbox->all->store, sandbox->record.id, true, &page,
                                 (struct command_visitor){add_process, processes}, err))
            return false;
    } while (page.cursor);
    return true;
}

static bool inherit_one(struct sandbox *copy, const char *id, json_t *process, struct error *err)
{
    struct command_record record = {.sandbox_id = copy->record.id, .background = true};
    int pty;
    json_int_t pid, started_at;
    if (!id_parse(ID_COMMAND, id, &record.id)
        || json_unpack(process, "{s:s, s:o, s:s, s:s, s:b, s:I, s:I}", "key_id", &record.key_id, "source",
                       &record.source, "cwd", &record.cwd, "user", &record.user, "pty", &pty, "pid", &pid,
                       "started_at", &started_at)
               < 0)
        return error_set(err, ERROR_INTERNAL, "The record of %s is damaged", id);
    record.pty = pty;
    record.started_at = started_at;
    return store_add_command(copy->all->store, &record, err)
           && store_set_command_pid(copy->all->store, copy->record.id, record.id, (uint32_t)pid, err);
}

bool process_inherit(struct sandbox *copy, json_t *processes, struct error *err)
{
    /* They were listed newest first. */
    json_t *ids = json_array(), *process;
    const char *id;
    json_object_foreach (processes, id, process) {
        json_array_insert_new(ids, 0, json_string(id));
    }
    bool inherited = true;
    for (size_t i = 0; inherited && (id = json_string_value(json_array_get(ids, i))); i++)
        inherited = inherit_one(copy, id, json_object_get(processes, id), err);
    json_decref(ids);
    return inherited;
}
