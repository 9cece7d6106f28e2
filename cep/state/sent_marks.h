/* How far in event time each match task has sent alerts. After a crash that is beyond the checkpoint, and no
 * update may take effect before it, or the alerts that are sent again would contradict the first. The files
 * are not synced, so they outlive a crash of weir, but not always one of its machine. */
#ifndef WEIR_CEP_STATE_SENT_MARKS_H
#define WEIR_CEP_STATE_SENT_MARKS_H

#include "base/report/error.h"
#include "base/time/event_time.h"

struct sent_mark;

struct sent_mark *sent_mark_open(const char *folder, uint32_t task, struct error *err);
/* Accepts NULL. */
void sent_mark_close(struct sent_mark *mark);
/* Before an alert is sent. It marks all before the watermark, so that most alerts cost no write. */
void sent_mark_cover(struct sent_mark *mark, event_time alert, event_time watermark);

/* TIME_MIN if there is none. */
event_time sent_marks_latest(const char *folder);
void sent_marks_remove(const char *folder);

#endif
