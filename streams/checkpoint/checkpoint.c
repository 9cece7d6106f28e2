#include "streams/checkpoint/checkpoint.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containers/hash.h"

static const char MAGIC[] = "weir checkpoint\n";

struct checkpoint *checkpoint_new(uint64_t number) {
    struct checkpoint *checkpoint = alloc_bytes(sizeof *checkpoint);
    *checkpoint = (struct checkpoint){.number = number,
                                      .format = CHECKPOINT_FORMAT,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .writer_ended = PTHREAD_COND_INITIALIZER};
    return checkpoint;
}

void checkpoint_free(struct checkpoint *checkpoint) {
    if (!checkpoint) return;
    pthread_mutex_lock(&checkpoint->lock);
    while (checkpoint->writer_count) pthread_cond_wait(&checkpoint->writer_ended, &checkpoint->lock);
    pthread_mutex_unlock(&checkpoint->lock);
    for (size_t i = 0; i < checkpoint->part_count; i++) {
        if (checkpoint->parts[i]->bytes.capacity) buffer_fini(&checkpoint->parts[i]->bytes);
        free(checkpoint->parts[i]->name);
        free(checkpoint->parts[i]);
    }
    if (checkpoint->mapping.size) munmap((void *)checkpoint->mapping.data, checkpoint->mapping.size);
    checkpoint_free(checkpoint->share);
    free(checkpoint->parts);
    free(checkpoint);
}

struct buffer *checkpoint_add(struct checkpoint *checkpoint, const char *name) {
    struct part *part = alloc_bytes(sizeof *part);
    *part = (struct part){.name = alloc_string(name)};
    pthread_mutex_lock(&checkpoint->lock);
    checkpoint->parts = alloc_reserve(checkpoint->parts, &checkpoint->part_capacity,
                                      checkpoint->part_count + 1, sizeof(struct part *));
    checkpoint->parts[checkpoint->part_count++] = part;
    pthread_mutex_unlock(&checkpoint->lock);
    return &part->bytes;
}

void checkpoint_begin_writing(struct checkpoint *checkpoint) {
    pthread_mutex_lock(&checkpoint->lock);
    checkpoint->writer_count++;
    checkpoint->tasks_left++;
    pthread_mutex_unlock(&checkpoint->lock);
}

void checkpoint_end_writing(struct checkpoint *checkpoint) {
    pthread_mutex_lock(&checkpoint->lock);
    checkpoint->writer_count--;
    checkpoint->tasks_left--;
    pthread_cond_signal(&checkpoint->writer_ended);
    pthread_mutex_unlock(&checkpoint->lock);
}

void checkpoint_fail(struct checkpoint *checkpoint, const struct error *err, int cause) {
    pthread_mutex_lock(&checkpoint->lock);
    checkpoint->failure = *err;
    checkpoint->failure_cause = cause ? cause : EIO;
    pthread_mutex_unlock(&checkpoint->lock);
}

void checkpoint_merge(struct checkpoint *checkpoint, struct checkpoint *share) {
    for (size_t i = 0; i < share->part_count; i++) {
        const struct part *part = share->parts[i];
        *checkpoint_add(checkpoint, part->name) = (struct buffer){part->bytes.data, part->bytes.size, 0};
    }
    if (share->failure_cause) checkpoint_fail(checkpoint, &share->failure, share->failure_cause);
    share->share = checkpoint->share;
    checkpoint->share = share;
}

bool checkpoint_next(const struct checkpoint *checkpoint, const char *name, size_t *cursor,
                     struct wire *part) {
    while (checkpoint && *cursor < checkpoint->part_count) {
        const struct part *next = checkpoint->parts[(*cursor)++];
        if (strcmp(next->name, name) != 0) continue;
        *part = (struct wire){buffer_text(&next->bytes), false};
        return true;
    }
    return false;
}

struct wire checkpoint_part(const struct checkpoint *checkpoint, const char *name) {
    struct wire part = {{"", 0}, true};
    checkpoint_next(checkpoint, name, &(size_t){0}, &part);
    return part;
}

bool checkpoint_unreadable(const struct checkpoint *checkpoint, const char *name, struct error *err) {
    return error_set(err,
                     "the part `%s` of checkpoint %" PRIu64
                     " makes no sense; move that file away to use the one before",
                     name, checkpoint->number);
}

/* It covers all that says where the part belongs, too. */
static uint64_t checksum_of(const struct checkpoint *checkpoint, size_t count, const char *name,
                            struct text bytes) {
    return XXH3_64bits_withSeed(bytes.data, bytes.size,
                                hash_bytes(name, strlen(name)) + checkpoint->number * 65536 + count);
}

static bool write_all(int fd, struct text bytes) {
    for (ssize_t size = 0; bytes.size; bytes = (struct text){bytes.data + size, bytes.size - (size_t)size}) {
        if ((size = write(fd, bytes.data, bytes.size)) < 0) return false;
    }
    return true;
}

bool checkpoint_write(const struct checkpoint *checkpoint, int fd) {
    struct buffer header = {0};
    buffer_add_string(&header, MAGIC);
    wire_put(&header, CHECKPOINT_FORMAT);
    wire_put(&header, checkpoint->number);
    wire_put(&header, checkpoint->part_count);
    bool ok = true;
    for (size_t i = 0; ok && i < checkpoint->part_count; i++, header.size = 0) {
        const struct part *part = checkpoint->parts[i];
        wire_put_string(&header, part->name);
        wire_put(&header,
                 checksum_of(checkpoint, checkpoint->part_count, part->name, buffer_text(&part->bytes)));
        wire_put(&header, part->bytes.size);
        ok = write_all(fd, buffer_text(&header)) && write_all(fd, buffer_text(&part->bytes));
    }
    buffer_fini(&header);
    return ok;
}

static bool read_parts(struct checkpoint *checkpoint, struct wire *wire, struct error *err) {
    size_t count = wire_get_count(wire);
    for (size_t i = 0; i < count && !wire->failed; i++) {
        const char *name = wire_get_string(wire);
        uint64_t checksum = wire_get(wire);
        struct text bytes = wire_get_text(wire);
        *checkpoint_add(checkpoint, name) = (struct buffer){(char *)bytes.data, bytes.size, 0};
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
        checksum = checksum_of(checkpoint, count, name, bytes);
#endif
        if (!wire->failed && checksum != checksum_of(checkpoint, count, name, bytes))
            return error_set(err, "a checksum does not match");
    }
    return (count && !wire->failed && !wire_has_more(wire)) ||
           error_set(err, "it is cut short, or has bytes added");
}

struct checkpoint *checkpoint_parse(struct text bytes, bool *is_foreign, struct error *err) {
    size_t magic = strlen(MAGIC);
    *is_foreign = false;
    if (bytes.size < magic || memcmp(bytes.data, MAGIC, magic) != 0) {
        error_set(err, "it does not start as a checkpoint does");
        return NULL;
    }
    struct wire wire = {{bytes.data + magic, bytes.size - magic}, false};
    uint64_t format = wire_get(&wire);
    if (wire_expect(&wire, format > 0) && (format < CHECKPOINT_FORMAT_OLDEST || format > CHECKPOINT_FORMAT)) {
        *is_foreign = true;
        error_set(err,
                  "it has format %" PRIu64
                  ", and this weir reads formats %d to %d; run the weir that wrote it",
                  format, CHECKPOINT_FORMAT_OLDEST, CHECKPOINT_FORMAT);
        return NULL;
    }
    struct checkpoint *checkpoint = checkpoint_new(wire_get(&wire));
    checkpoint->format = (uint32_t)format;
    if (read_parts(checkpoint, &wire, err)) return checkpoint;
    checkpoint_free(checkpoint);
    return NULL;
}
