#include "connectors/file/decompress.h"

#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/memory/alloc.h"
#include "base/text/text.h"

struct decompressor {
    int fd;
    gzFile gzip;
    ZSTD_DStream *zstd;
    ZSTD_inBuffer input;
    bool in_frame;
    char room[128 * 1024];
};

size_t decompressed_path_size(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && (text_is_like(text_of(dot), ".gz") || text_is_like(text_of(dot), ".zst"))
               ? (size_t)(dot - path)
               : strlen(path);
}

struct decompressor *decompressor_new(const char *path, int fd) {
    const char *extension = path + decompressed_path_size(path);
    if (!*extension) return NULL;
    struct decompressor *decompressor = alloc_zeroed(1, sizeof *decompressor);
    decompressor->fd = fd;
    if (text_is_like(text_of(extension), ".gz")) {
        decompressor->gzip = gzdopen(dup(fd), "rb");
    } else {
        decompressor->zstd = ZSTD_createDStream();
    }
    return decompressor;
}

void decompressor_free(struct decompressor *decompressor) {
    if (!decompressor) return;
    if (decompressor->gzip) gzclose(decompressor->gzip);
    ZSTD_freeDStream(decompressor->zstd);
    free(decompressor);
}

static ssize_t fail(struct error *err, const char *why) {
    error_set(err, "it cannot be unpacked: %s", why);
    return -1;
}

static ssize_t read_zstd(struct decompressor *decompressor, ZSTD_outBuffer out, struct error *err) {
    for (;;) {
        size_t before = decompressor->input.pos,
               result = ZSTD_decompressStream(decompressor->zstd, &out, &decompressor->input);
        if (ZSTD_isError(result)) return fail(err, ZSTD_getErrorName(result));
        if (out.pos || decompressor->input.pos > before) decompressor->in_frame = result != 0;
        if (out.pos) return (ssize_t)out.pos;
        if (decompressor->input.pos < decompressor->input.size) continue;
        ssize_t size = read(decompressor->fd, decompressor->room, sizeof decompressor->room);
        if (size <= 0) return size || decompressor->in_frame ? fail(err, "it is cut short") : 0;
        decompressor->input = (ZSTD_inBuffer){decompressor->room, (size_t)size, 0};
    }
}

ssize_t decompressor_read(struct decompressor *decompressor, void *bytes, size_t size, struct error *err) {
    if (decompressor->zstd) return read_zstd(decompressor, (ZSTD_outBuffer){bytes, size, 0}, err);
    int got = gzread(decompressor->gzip, bytes, (unsigned)size), code = Z_OK;
    gzerror(decompressor->gzip, &code);
    return got > 0 || (!got && code == Z_OK)
               ? got
               : fail(err, code == Z_BUF_ERROR ? "it is cut short" : "it is damaged");
}
