#include "connectors/file/unpack.h"

#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/memory/alloc.h"
#include "base/text/text.h"

struct unpacker {
    int fd;
    gzFile gzip;
    ZSTD_DStream *zstd;
    ZSTD_inBuffer packed;
    bool in_frame;
    char room[128 * 1024];
};

size_t unpacked_path_size(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && (text_is_like(text_of(dot), ".gz") || text_is_like(text_of(dot), ".zst"))
               ? (size_t)(dot - path)
               : strlen(path);
}

struct unpacker *unpacker_new(const char *path, int fd) {
    const char *extension = path + unpacked_path_size(path);
    if (!*extension) return NULL;
    struct unpacker *unpacker = alloc_zeroed(1, sizeof *unpacker);
    unpacker->fd = fd;
    if (text_is_like(text_of(extension), ".gz")) {
        unpacker->gzip = gzdopen(dup(fd), "rb");
    } else {
        unpacker->zstd = ZSTD_createDStream();
    }
    return unpacker;
}

void unpacker_free(struct unpacker *unpacker) {
    if (!unpacker) return;
    if (unpacker->gzip) gzclose(unpacker->gzip);
    ZSTD_freeDStream(unpacker->zstd);
    free(unpacker);
}

static ssize_t fail(struct error *err, const char *why) {
    error_set(err, "it cannot be unpacked: %s", why);
    return -1;
}

static ssize_t read_zstd(struct unpacker *unpacker, ZSTD_outBuffer out, struct error *err) {
    for (;;) {
        size_t before = unpacker->packed.pos,
               result = ZSTD_decompressStream(unpacker->zstd, &out, &unpacker->packed);
        if (ZSTD_isError(result)) return fail(err, ZSTD_getErrorName(result));
        if (out.pos || unpacker->packed.pos > before) unpacker->in_frame = result != 0;
        if (out.pos) return (ssize_t)out.pos;
        if (unpacker->packed.pos < unpacker->packed.size) continue;
        ssize_t size = read(unpacker->fd, unpacker->room, sizeof unpacker->room);
        if (size <= 0) return size || unpacker->in_frame ? fail(err, "it is cut short") : 0;
        unpacker->packed = (ZSTD_inBuffer){unpacker->room, (size_t)size, 0};
    }
}

ssize_t unpacker_read(struct unpacker *unpacker, void *bytes, size_t size, struct error *err) {
    if (unpacker->zstd) return read_zstd(unpacker, (ZSTD_outBuffer){bytes, size, 0}, err);
    int got = gzread(unpacker->gzip, bytes, (unsigned)size), code = Z_OK;
    gzerror(unpacker->gzip, &code);
    return got > 0 || (!got && code == Z_OK)
               ? got
               : fail(err, code == Z_BUF_ERROR ? "it is cut short" : "it is damaged");
}
