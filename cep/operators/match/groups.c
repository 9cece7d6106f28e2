#include "cep/operators/match/groups.h"

#include "cep/operators/match/input.h"

struct stream_state {
    event_time told[PARALLELISM_MAX]; /* By source task. A stream of files is never told of. */
    event_time watermark, first_event;
};

struct rule_groups {
    const struct match_task *task;
    const struct job_spec *spec;
    GPtrArray *all;
    struct active_rules joined;
    struct stream_state streams[];
};

static void free_group(void *item) {
    struct rule_group *group = item;
    input_free(group->input);
    g_free(group->waits_for);
    g_free(group->takes);
    g_free(group);
}

struct rule_groups *groups_new(const struct match_task *task) {
    const struct job_spec *spec = task->shared->spec;
    struct rule_groups *groups = g_malloc0(sizeof *groups + spec->stream_count * sizeof *groups->streams);
    *groups = (struct rule_groups){task, spec, g_ptr_array_new_with_free_func(free_group), {0}};
    for (struct stream_state *stream = groups->streams; stream < groups->streams + spec->stream_count;
         stream++) {
        for (size_t i = 0; i < PARALLELISM_MAX; i++) stream->told[i] = TIME_MIN;
        stream->watermark = TIME_MIN;
        stream->first_event = TIME_MAX;
    }
    return groups;
}

void groups_free(struct rule_groups *groups) {
    g_ptr_array_unref(groups->all);
    g_free(groups->joined.members);
    g_free(groups);
}

struct rule_group *groups_at(const struct rule_groups *groups, size_t index) {
    return index < groups->all->len ? groups->all->pdata[index] : NULL;
}

struct rule_group *groups_linked(const struct rule_groups *groups) {
    struct rule_group *group;
    for (size_t i = 0; (group = groups_at(groups, i)) && !group->is_linked;) i++;
    return group;
}

/* ---- Which rules a group has. These accept a NULL member, which stands for a list with none. */

static bool is_linked(const struct rule_groups *groups, const struct member *member) {
    return !groups->spec->live || (member && member->is_linked);
}

static bool waits_for(const struct rule_groups *groups, const struct active_rules *list,
                      const struct member *member, size_t stream) {
    return !groups->spec->live || !member ||
           member_waits_for(list, member, groups->spec->stream_names[stream]);
}

static bool belongs(const struct rule_groups *groups, const struct rule_group *group,
                    const struct active_rules *list, const struct member *member) {
    bool fits = group->is_linked == is_linked(groups, member);
    for (size_t i = 0; fits && !group->is_linked && i < groups->spec->stream_count; i++)
        fits = group->waits_for[i] == waits_for(groups, list, member, i);
    return fits;
}

struct rule_group *groups_find(const struct rule_groups *groups, const struct active_rules *list,
                               const struct member *member) {
    struct rule_group *group;
    for (size_t i = 0; (group = groups_at(groups, i)) && !belongs(groups, group, list, member);) i++;
    return group;
}

static const struct member *first_member(const struct rule_groups *groups, const struct rule_group *group,
                                         const struct active_rules *list) {
    for (const struct member *member = list->members; member < list->members + list->count; member++) {
        if (belongs(groups, group, list, member)) return member;
    }
    return NULL;
}

static uint32_t free_number(const struct rule_groups *groups) {
    uint32_t number = 0;
    for (bool is_taken = true; is_taken; number += is_taken) {
        is_taken = false;
        for (guint i = 0; i < groups->all->len; i++) is_taken |= groups_at(groups, i)->number == number;
    }
    return number;
}

static void add_switch_checks(void *input, const struct change *change) {
    input_add_switch_checks(input, change);
}

static struct rule_group *add_group(struct rule_groups *groups, const struct active_rules *list,
                                    const struct member *member) {
    size_t count = groups->spec->stream_count;
    struct rule_group *group = g_new(struct rule_group, 1);
    *group = (struct rule_group){.is_linked = is_linked(groups, member),
                                 .waits_for = g_new0(bool, count),
                                 .takes = g_new0(bool, count),
                                 .number = free_number(groups),
                                 .done = groups->task->done,
                                 .rules_since = TIME_MIN};
    for (size_t i = 0; i < count; i++) group->waits_for[i] = waits_for(groups, list, member, i);
    const struct rule_group *other;
    for (size_t i = 0; (other = groups_at(groups, i)); i++) {
        if (other->applied <= group->applied) continue;
        group->applied = other->applied;
        group->rules = other->rules;
    }
    group->has_begun = group->done > TIME_MIN + 1;
    matcher_add_levels(groups->task->matcher, group_level(group, 0) + 1);
    group->input = input_new(groups->task, group);
    values_visit(groups->task->values, add_switch_checks, group->input);
    g_ptr_array_add(groups->all, group);
    return group;
}

void groups_prepare(struct rule_groups *groups, const struct update *update) {
    const struct active_rules *list = update->active_rules;
    for (size_t i = 0; i < MAX(list->count, 1); i++) {
        const struct member *member = list->count ? &list->members[i] : NULL;
        struct rule_group *group = groups_find(groups, list, member);
        if (!group) group = add_group(groups, list, member);
        if (group->last_needed >= update->number) continue;
        group->last_needed = update->number;
        for (size_t j = 0; j < groups->spec->stream_count; j++)
            group->takes[j] |= waits_for(groups, list, member, j);
    }
}

void groups_use(struct rule_groups *groups, struct rule_group *group, const struct active_rules *list) {
    const struct member *member = first_member(groups, group, list);
    group->rules = list;
    group->has_rules = member || (!list->count && belongs(groups, group, list, NULL));
    for (size_t i = 0; member && i < groups->spec->stream_count; i++)
        group->waits_for[i] = waits_for(groups, list, member, i);
}

const struct active_rules *groups_join_rules(struct rule_groups *groups) {
    GArray *members = g_array_new(false, false, sizeof(struct member));
    uint32_t level_count = MAX(groups->joined.level_count, 1);
    const struct rule_group *group;
    for (size_t i = 0; (group = groups_at(groups, i)); i++) {
        for (size_t j = 0; group->has_rules && j < group->rules->count; j++) {
            struct member member = group->rules->members[j];
            member.level = group_level(group, member.level);
            if (belongs(groups, group, group->rules, &member)) g_array_append_vals(members, &member, 1);
        }
        level_count =
            MAX(level_count, group_level(group, group->rules ? group->rules->level_count - 1 : 0) + 1);
    }
    g_free(groups->joined.members);
    groups->joined = (struct active_rules){.count = members->len, .level_count = level_count};
    groups->joined.members = (void *)g_array_free(members, false);
    return &groups->joined;
}

void groups_remove(struct rule_groups *groups, struct rule_group *group) {
    g_ptr_array_remove(groups->all, group);
}

/* ---- Events and time. */

void groups_add_event(struct rule_groups *groups, const struct record *record) {
    struct rule_group **all = (struct rule_group **)groups->all->pdata;
    uint32_t stream = groups->all->len > 1 ? routed_event(routed_of(record))->position.stream : 0;
    for (guint i = 0; i < groups->all->len; i++) {
        if (groups->all->len == 1 || all[i]->takes[stream]) input_add(all[i]->input, record);
    }
}

void groups_add_change(struct rule_groups *groups, const struct change *change) {
    const struct match_task *task = groups->task;
    if (!values_change(task->values, change) && stage_index(task->stage) == 0)
        task->shared->totals->members_refused++;
    for (guint i = 0; i < groups->all->len; i++) input_add_switch_checks(groups_at(groups, i)->input, change);
}

void groups_note_watermark(struct rule_groups *groups, uint32_t sender, const struct stream_time *watermark) {
    if (watermark->stream >= groups->spec->stream_count || sender >= PARALLELISM_MAX) return;
    struct stream_state *stream = &groups->streams[watermark->stream];
    stream->told[sender] = watermark->time;
    stream->watermark = TIME_MAX;
    for (uint32_t i = 0; i < groups->spec->parallelism; i++)
        stream->watermark = time_min(stream->watermark, stream->told[i]);
}

void groups_note_first_event(struct rule_groups *groups, const struct stream_time *first) {
    if (first->stream < groups->spec->stream_count)
        groups->streams[first->stream].first_event =
            time_min(groups->streams[first->stream].first_event, first->time);
}

/* A stream that has lost its source holds nothing back. A group that has no rules yet goes with the fastest
 * stream, up to the update that gives it some. */
event_time groups_watermark(const struct rule_groups *groups, const struct rule_group *group) {
    event_time least = TIME_MAX, greatest = TIME_MIN;
    for (size_t i = 0; i < groups->spec->stream_count; i++) {
        if (groups->spec->streams[i]->is_gone) continue;
        if (group->waits_for[i]) least = time_min(least, groups->streams[i].watermark);
        greatest = time_max(greatest, groups->streams[i].watermark);
    }
    return time_max(groups->task->watermark, !group->has_rules   ? greatest
                                             : least == TIME_MAX ? TIME_MIN
                                                                 : least);
}

event_time groups_first_event(const struct rule_groups *groups, const struct rule_group *group) {
    event_time first = TIME_MAX;
    for (size_t i = 0; i < groups->spec->stream_count; i++) {
        if (group->waits_for[i]) first = time_min(first, groups->streams[i].first_event);
    }
    return first;
}
