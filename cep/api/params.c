/* Params. The coordinator knows their names, and every match task their values. */
#include "base/text/escape.h"
#include "cep/api/call.h"
#include "cep/operators/match/updates.h"

struct params_request {
    GPtrArray *variables;
    struct buffer *out;
};

static void list_variables(void *context, const struct pipeline *pipeline) {
    const struct catalog *catalog = rule_registry_catalog(pipeline->shared.registry);
    for (uint32_t i = 0; i < catalog_size(catalog); i++) {
        if (catalog_at(catalog, i)->kind != VARIABLE_RULE && !catalog_at(catalog, i)->is_removed)
            g_ptr_array_add(((struct params_request *)context)->variables, (void *)catalog_at(catalog, i));
    }
}

static void write_members(struct buffer *out, const struct edit *edit) {
    struct buffer member = {0};
    buffer_add_char(out, '[');
    for (size_t i = 0; i < edit->value_count; i++, member.size = 0) {
        if (i) buffer_add_char(out, ',');
        value_write_plain(&member, edit->values[i]);
        escape_json(out, buffer_text(&member));
    }
    buffer_add_char(out, ']');
    buffer_fini(&member);
}

static void write_value(struct buffer *out, const struct match_task *task, const struct variable *variable,
                        const struct edit *awaited) {
    if (variable->kind == VARIABLE_TABLE) {
        escape_json(out, text_of(variable->key_field));
    } else if (variable->kind == VARIABLE_PARAM) {
        value_write_json(out, awaited ? awaited->values[0]
                                      : values_read(task->values, variable, task_present(task)));
    } else if (awaited) {
        write_members(out, awaited);
    } else {
        values_list(task->values, variable, task_present(task), out);
    }
}

static void write_values(void *context, void *task) {
    const struct params_request *request = context;
    GHashTable *awaited = updates_awaited_edits(((struct match_task *)task)->updates);
    buffer_add_string(request->out, "{\"params\":[");
    for (guint i = 0; i < request->variables->len; i++) {
        const struct variable *variable = request->variables->pdata[i];
        buffer_printf(request->out, "%s{\"name\":\"%s\",\"kind\":\"%s\",\"%s\":", i ? "," : "",
                      variable->name, variable_kind_name(variable->kind),
                      variable->kind == VARIABLE_TABLE ? "key" : "value");
        write_value(request->out, task, variable, g_hash_table_lookup(awaited, variable));
        buffer_add_char(request->out, '}');
    }
    buffer_add_string(request->out, "]}");
    g_hash_table_unref(awaited);
}

void get_params(const struct call *call) {
    struct params_request request = {g_ptr_array_new(), &call->response->body};
    if (ask_coordinator(call, list_variables, &request)) ask_match_tasks(call, 0, 1, write_values, &request);
    g_ptr_array_unref(request.variables);
}
