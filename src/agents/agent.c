#include "agents/agent.h"

#include "agents/mcp.h"
#include "agents/model.h"
#include "agents/tool.h"
#include "agents/words.h"
#include "base/memory.h"
#include "base/text.h"
#include "egress/url.h"
#include "http/field.h"

#define MAX_SETTING 256

static json_t *defaults(void)
{
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:s, s:s, s:s, s:s, s:[], s:[], s:[], s:[], s:[], "
                     "s:{s:i, s:i, s:i, s:i, s:i, s:i}}",
                     "name", "", "provider", "", "model", "", "base_url", "", "key_secret", "", "identity",
                     "", "soul", "", "instructions", "", "image", "default", "tools", "allow_hosts",
                     "hands_to", "mcp_servers", "skills", "limits", "max_tool_rounds", 25, "calls_per_minute",
                     120, "tokens_per_day", 5000000, "max_output_tokens", 4096, "history_kib", 256,
                     "idle_seconds", 300);
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;
    group_clear(&agent->group);
    json_decref(agent->granted);
    free(agent);
}

static bool read_limits(json_t *object, struct agent_limits *limits, struct error *err)
{
    return field_read_object(
               object,
               FIELDS({"max_tool_rounds", FIELD_NUMBER, &limits->max_tool_rounds, 0, 1000},
                      {"calls_per_minute", FIELD_NUMBER, &limits->calls_per_minute, 1, 1000000},
                      {"tokens_per_day", FIELD_NUMBER, &limits->tokens_per_day, 1, UINT64_C(1000000000000)},
                      {"max_output_tokens", FIELD_NUMBER, &limits->max_output_tokens, 1, 1000000},
                      {"history_kib", FIELD_NUMBER, &limits->history_kib, 0, 4096},
                      {"idle_seconds", FIELD_NUMBER, &limits->idle_seconds, 0, 86400}),
               err)
           || error_wrap(err, "limits");
}

struct agent *agent_of_group(const struct group *group, struct error *err)
{
    AUTO(agent) agent = NEW(struct agent);
    agent->group = *group;
    json_t *limits = NULL;
    if (!field_read_object(
            json_incref(group->definition),
            FIELDS({"name", FIELD_TEXT, &agent->name}, {"provider", FIELD_TEXT, &agent->provider},
                   {"model", FIELD_TEXT, &agent->model}, {"base_url", FIELD_TEXT, &agent->base_url},
                   {"key_secret", FIELD_TEXT, &agent->key_secret}, {"identity", FIELD_TEXT, &agent->identity},
                   {"soul", FIELD_TEXT, &agent->soul}, {"instructions", FIELD_TEXT, &agent->instructions},
                   {"image", FIELD_TEXT, &agent->image}, {"tools", FIELD_LIST, &agent->tools},
                   {"allow_hosts", FIELD_LIST, &agent->allow_hosts},
                   {"hands_to", FIELD_LIST, &agent->hands_to},
                   {"mcp_servers", FIELD_LIST, &agent->mcp_servers}, {"skills", FIELD_LIST, &agent->skills},
                   {"limits", FIELD_OBJECT, &limits}),
            err)
        || !read_limits(limits, &agent->limits, err)
        || !words_check_list("tools", agent->tools, AGENT_MAX_TOOLS, err))
        return NULL;
    agent->granted = json_array();
    words_merge(agent->granted, agent->tools);
    for (size_t i = 0; i < json_array_size(agent->skills); i++)
        words_merge(agent->granted, json_object_get(json_array_get(agent->skills, i), "tools"));
    if (json_array_size(agent->hands_to) > 0)
        json_array_append_new(agent->granted, json_string(tool_hand_off.name));
    return TAKE(agent);
}

struct agent *agent_find(struct agents *all, const struct caller *caller, const char *id_or_name,
                         struct error *err)
{
    AUTO_GROUP group = {0};
    return group_find(all, caller, ID_AGENT, id_or_name, &group, err) ? agent_of_group(&group, err) : NULL;
}

struct agent *agent_find_in(struct agents *all, struct project_name project, const char *id_or_name,
                            struct error *err)
{
    return agent_find(all, &(struct caller){.project = project}, id_or_name, err);
}

/* ---- Drafting */

/* Null counts as absent. */
static void apply_changes(json_t *definition, json_t *changes)
{
    const char *name;
    json_t *value;
    json_object_foreach (changes, name, value) {
        if (json_is_object(value) && json_is_object(json_object_get(definition, name))
            && text_equal(name, "limits"))
            apply_changes(json_object_get(definition, name), value);
        else if (!json_is_null(value))
            json_object_set_new(definition, name, json_deep_copy(value));
    }
}

/* Routes are kept by id, so that whoever takes a deleted agent's name does not get its mail. Only
 * one of the `earlier` routes may lead nowhere. */
static bool resolve_routes(struct agents *all, struct agent *agent, const json_t *earlier, struct error *err)
{
    json_auto_t *ids = json_array();
    if (!words_check_list("hands_to", agent->hands_to, AGENT_MAX_ROUTES, err))
        return false;
    for (size_t i = 0; i < json_array_size(agent->hands_to); i++) {
        AUTO_GROUP other = {0};
        const char *name = json_string_value(json_array_get(agent->hands_to, i));
        if (!group_locate_in(all, agent->group.project, ID_AGENT, name, &other, err)) {
            if (err->code != ERROR_NOT_FOUND || !words_listed(earlier, name))
                return error_wrap(err, "hands_to");
        } else if (text_equal(other.id.text, agent->group.id.text)) {
            return error_set(err, ERROR_INVALID_REQUEST, "An agent cannot hand work to itself");
        } else if (!words_listed(ids, other.id.text)) {
            json_array_append_new(ids, json_string(other.id.text));
        }
    }
    json_array_clear(agent->hands_to);
    return json_array_extend(agent->hands_to, ids) == 0;
}

static bool check_texts(const struct agent *agent, struct error *err)
{
    return group_check_name(agent->name, err)
           && words_check_length("identity", agent->identity, AGENTS_MAX_TEXT, err)
           && words_check_length("soul", agent->soul, AGENTS_MAX_TEXT, err)
           && words_check_length("instructions", agent->instructions, AGENTS_MAX_TEXT, err)
           && words_check_length("model", agent->model, MAX_SETTING, err)
           && words_check_length("key_secret", agent->key_secret, MAX_SETTING, err)
           && words_check_length("image", agent->image, MAX_SETTING - 1, err);
}

static bool check_model(struct agents *all, const struct agent *agent, struct error *err)
{
    AUTO_URL url = {0};
    const struct provider *provider = providers_find(&all->settings->providers, agent->provider, err);
    if (!provider)
        return false;
    if (provider->dialect && !*agent->model) {
        error_fill(err, ERROR_INVALID_REQUEST, "The provider %s needs a model", agent->provider);
        return error_hint(err, "Name one, as with --model.");
    }
    return !*agent->base_url || url_parse(agent->base_url, NULL, &url, err) || error_wrap(err, "base_url");
}

struct agent *agent_draft(struct agents *all, const struct group *base, json_t *changes, json_t *skills,
                          struct error *err)
{
    if (json_object_get(changes, "skills")) {
        error_fill(err, ERROR_INVALID_REQUEST, "A skill is added only with a person's approval");
        error_fill_hint(err, "Use `sandpen agent skill add`.");
        return NULL;
    }
    AUTO_GROUP group = *base;
    group.definition = base->definition ? json_deep_copy(base->definition) : defaults();
    apply_changes(group.definition, changes);
    if (skills)
        json_object_set(group.definition, "skills", skills);

    AUTO_PATTERNS hosts = {0};
    AUTO(agent) agent = agent_of_group(&group, err);
    if (!agent || !check_texts(agent, err) || !check_model(all, agent, err)
        || !(patterns_add(&hosts, agent->allow_hosts, all->lists, err) || error_wrap(err, "allow_hosts"))
        || !mcp_check_servers(agent->mcp_servers, err) || !tool_check_grants(agent, err)
        || !resolve_routes(all, agent, json_object_get(base->definition, "hands_to"), err))
        return NULL;
    return TAKE(agent);
}

/* The record shows what the agent may do, and not what it was told. */
bool agent_save(struct agents *all, struct agent *draft, struct error *err)
{
    json_t *servers = json_array();
    for (size_t i = 0; i < json_array_size(draft->mcp_servers); i++)
        json_array_append(servers, json_object_get(json_array_get(draft->mcp_servers, i), "name"));
    return group_save(all, &draft->group,
                      json_pack("{s:s, s:s, s:O, s:O, s:O, s:o, s:O}", "provider", draft->provider, "model",
                                draft->model, "tools", draft->granted, "allow_hosts", draft->allow_hosts,
                                "hands_to", draft->hands_to, "mcp_servers", servers, "limits",
                                json_object_get(draft->group.definition, "limits")),
                      err);
}

struct agent *agent_create(struct agents *all, const struct caller *caller, json_t *definition,
                           struct error *err)
{
    struct group base = group_new(ID_AGENT, caller);
    AUTO(agent) agent =
        caller_may(caller, PERMISSION_USE, err) ? agent_draft(all, &base, definition, NULL, err) : NULL;
    return agent && agent_save(all, agent, err) ? TAKE(agent) : NULL;
}

struct agent *agent_update(struct agents *all, const struct caller *caller, const char *id_or_name,
                           json_t *changes, struct error *err)
{
    AUTO_GROUP base = {0};
    if (!caller_may(caller, PERMISSION_USE, err) || !store_begin(all->store, err))
        return NULL;
    bool found = group_find(all, caller, ID_AGENT, id_or_name, &base, err);
    base.key_id = caller->key_id;
    AUTO(agent) agent = found ? agent_draft(all, &base, changes, NULL, err) : NULL;
    return store_end(all->store, agent && agent_save(all, agent, err), err) && store_flush(all->store, err)
               ? TAKE(agent)
               : NULL;
}

static void warn(json_t *warnings, const struct error *why)
{
    json_array_append_new(warnings, json_pack("{s:o, s:o}", "message", words_new(bytes_of_text(why->message)),
                                              "hint", words_new(bytes_of_text(why->hint))));
}

json_t *agent_warnings(struct agents *all, const struct agent *agent)
{
    struct error why;
    struct caller caller;
    json_t *warnings = json_array();
    if (!agent_caller(all, agent->group.key_id, agent->group.project, &caller, &why))
        warn(warnings, &why);
    if (!model_is_ready(all, agent, &why))
        warn(warnings, &why);
    for (size_t i = 0; i < json_array_size(agent->granted); i++) {
        const struct agent_tool *tool = tool_find(json_string_value(json_array_get(agent->granted, i)));
        if (tool && tool->is_ready && !tool->is_ready(all, agent, &why))
            warn(warnings, &why);
    }
    return warnings;
}

bool agent_caller(struct agents *all, struct id_text key_id, struct project_name project,
                  struct caller *caller, struct error *err)
{
    *caller = (struct caller){key_id, ROLE_FULL, project};
    if (caller_still_may(all->store, caller, PERMISSION_USE, err))
        return true;
    error_fill_hint(err, "Update the agent with a key that may use its project. That key then pays for it.");
    return error_wrap(err, "The agent's key no longer holds");
}
