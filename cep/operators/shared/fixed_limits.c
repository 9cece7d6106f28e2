#include "cep/operators/shared/fixed_limits.h"

const struct limit_words fixed_limits[FIXED_LIMITS] = {
    [LIMIT_REGEX] = {"regex", "regex matches given up at the limit of their work"},
    [LIMIT_EVENT] = {"event", "events rejected for their size or depth"},
    [LIMIT_SET] = {"set", "members not added to a full set"},
    [LIMIT_OFFSETS] = {"offsets", "partitions that lost events before they were read"},
};

void count_loss(struct meters *meters, enum fixed_limit limit, uint64_t count) {
    static const struct meter_family family = {
        "weir_limit_losses_total", "What a fixed limit has cost.", METER_COUNTER, {"limit"}};
    if (count) meter_add(meters_use(meters, &family, &fixed_limits[limit].name), (int64_t)count);
}
