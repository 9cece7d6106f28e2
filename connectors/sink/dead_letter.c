#include "connectors/sink/dead_letter.h"

#include <glib.h>

#include "base/text/escape.h"
#include "connectors/sink/sink_record.h"

void dead_letter_emit(struct stage *stage, const struct dead_letter *letter) {
    struct buffer body = {0}, packed = {0};
    const char *members[][2] = {{"{\"stream\":", letter->stream},
                                {",\"position\":", letter->position},
                                {",\"reason\":", letter->reason}};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        buffer_add_string(&body, members[i][0]);
        escape_json(&body, text_of(members[i][1]));
    }
    size_t essential = body.size;
    if (!letter->bytes.size || g_utf8_validate_len(letter->bytes.data, letter->bytes.size, NULL)) {
        buffer_add_string(&body, ",\"text\":");
        escape_json(&body, letter->bytes);
    } else {
        char *base64 = g_base64_encode((const guchar *)letter->bytes.data, letter->bytes.size);
        buffer_printf(&body, ",\"base64\":\"%s\"", base64);
        g_free(base64);
    }
    buffer_add_char(&body, '}');
    sink_record_pack(&packed, &(struct sink_record){"", text_of(letter->stream), buffer_text(&body),
                                                    .essential = essential});
    stage_emit(stage, &(struct record){.rank = {RANK_DEAD_LETTER}, .data = packed.data, .size = packed.size});
    buffer_fini(&body);
    buffer_fini(&packed);
}
