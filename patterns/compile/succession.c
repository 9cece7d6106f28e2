#include "patterns/compile/succession.h"

static void add_item(struct buffer *list, const char *item) {
    buffer_printf(list, "%s%s", list->size ? "; " : "", item);
}

void warn_of_empty_start(struct diagnostics *diagnostics, const struct rule *old, const struct rule *new,
                         bool drops) {
    const struct rule_ir *before = old->ir, *after = new->ir;
    bool inherits = !drops && old->input_version == new->input_version;
    struct buffer list = {0};
    if (after->window && (!inherits || !before->window)) {
        add_item(&list, "its window");
    } else if (after->window > before->window) {
        add_item(&list, "the part of its window that is older than ");
        duration_format(&list, before->window);
    }
    if (after->suppress && before->suppress && !inherits) add_item(&list, "its suppression");
    if (new->reads_previous && (!inherits || !old->reads_previous)) add_item(&list, "prev()");
    if (after->resolves && before->resolves && !inherits)
        add_item(&list, "its incidents (the open ones are resolved as `changed`)");
    if (list.size)
        diagnose_warning(diagnostics, new->source, after->name_span,
                         "in the new version of `%s`, this starts empty: %s\n%s", after->name,
                         buffer_string(&list),
                         drops      ? "the update drops the old version's state"
                         : inherits ? "the old version kept no more than that"
                                    : "it has another `from`, `filter` or `key`");
    buffer_fini(&list);
}
