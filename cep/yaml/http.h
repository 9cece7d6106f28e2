/* The config keys that the HTTP sinks have in common. No message has a URL or a header's value, which may be
 * secrets. */
#ifndef WEIR_CEP_YAML_HTTP_H
#define WEIR_CEP_YAML_HTTP_H

#include "cep/yaml/yaml.h"
#include "connectors/http/post.h"

#define HTTP_SINK_KEYS "headers", "timeout", "drop", "ca"

/* Reads those keys, which is all of `post` but the URL. */
void read_post_settings(struct setting sink, struct post_settings *post);
/* `position` counts from 1 in a list, and is otherwise 0. `ending` is as for http_url_with_ending(). */
const char *read_url(struct setting sink, struct setting url, size_t position, const char *ending);
/* A duration from `least` to a week. */
event_time read_bounded_duration(struct setting setting, event_time least, event_time otherwise,
                                 const char *least_text);

#endif
