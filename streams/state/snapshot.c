#include "streams/state/snapshot.h"

#include <errno.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "streams/checkpoint/files.h"

struct snapshot_file {
    const char *name, *kept_name;
    uint64_t size;
    struct text contents;
};

static bool next_file(struct wire *wire, struct snapshot_file *file) {
    if (!wire_has_more(wire)) return false;
    *file = (struct snapshot_file){.name = wire_get_string(wire)};
    file->kept_name = wire_get_string(wire);
    if (*file->kept_name) {
        file->size = wire_get(wire);
    } else {
        file->contents = wire_get_text(wire);
    }
    return wire_expect(wire, !strchr(file->name, '/') && !strchr(file->kept_name, '/'));
}

static void put_file(struct buffer *out, const struct snapshot_file *file) {
    wire_put_string(out, file->name);
    wire_put_string(out, file->kept_name);
    if (*file->kept_name) {
        wire_put(out, file->size);
    } else {
        wire_put_text(out, file->contents);
    }
}

static bool find_file(struct text snapshot, const char *name, struct snapshot_file *file) {
    for (struct wire wire = {snapshot, false}; next_file(&wire, file);) {
        if (!strcmp(file->name, name)) return true;
    }
    return false;
}

static bool add_contents(struct buffer *out, const char *name, const char *path, struct error *err) {
    g_autofree char *contents = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &contents, &size, NULL)) return error_from_errno(err, "reading %s", path);
    put_file(out, &(struct snapshot_file){name, "", 0, {contents, size}});
    return true;
}

static bool add_kept(struct buffer *out, const char *name, const char *path, const char *kept_name,
                     const char *state_folder, struct error *err) {
    struct stat status;
    if (stat(path, &status)) return error_from_errno(err, "reading %s", path);
    put_file(out, &(struct snapshot_file){name, kept_name, (uint64_t)status.st_size, {0}});
    return checkpoint_file_keep(state_folder, kept_name, path, err);
}

/* They would fill the disk further with each attempt. */
static void remove_new_files(struct text renewed, struct text snapshot, const char *state_folder) {
    int cause = errno;
    struct snapshot_file file, known;
    for (struct wire wire = {renewed, false}; next_file(&wire, &file);) {
        if (!*file.kept_name || find_file(snapshot, file.name, &known)) continue;
        g_autofree char *path = checkpoint_file_path(state_folder, file.kept_name);
        unlink(path);
    }
    errno = cause;
}

/* The database's log is empty, and its options are given when it is opened. */
bool snapshot_renew(struct buffer *snapshot, const char *folder, const char *label, const char *state_folder,
                    const struct checkpoint *checkpoint, struct error *err) {
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    struct buffer renewed = {0};
    bool ok = names || error_from_errno(err, "reading %s", folder), has_new = false;
    for (const char *name; ok && names && (name = g_dir_read_name(names));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct snapshot_file known;
        if (!g_str_has_suffix(name, ".sst")) {
            if (!strcmp(name, "CURRENT") || g_str_has_prefix(name, "MANIFEST"))
                ok = add_contents(&renewed, name, path, err);
        } else if (find_file(buffer_text(snapshot), name, &known)) {
            put_file(&renewed, &known);
        } else {
            g_autofree char *full_label = g_strconcat(label, "-", name, NULL);
            g_autofree char *kept_name = checkpoint_file_name(checkpoint, full_label);
            ok = has_new = add_kept(&renewed, name, path, kept_name, state_folder, err);
        }
    }
    ok = ok && (!has_new || checkpoint_files_sync(state_folder, err));
    if (!ok) remove_new_files(buffer_text(&renewed), buffer_text(snapshot), state_folder);
    buffer_fini(ok ? snapshot : &renewed);
    if (ok) *snapshot = renewed;
    return ok;
}

void snapshot_name_files(struct text snapshot, struct checkpoint *checkpoint) {
    struct snapshot_file file;
    for (struct wire wire = {snapshot, false}; next_file(&wire, &file);) {
        if (*file.kept_name) checkpoint_add_file(checkpoint, file.kept_name, file.size);
    }
}

bool snapshot_unpack(struct text snapshot, const char *state_folder, const char *folder, struct error *err) {
    struct wire wire = {snapshot, false};
    for (struct snapshot_file file; next_file(&wire, &file);) {
        g_autofree char *path = g_build_filename(folder, file.name, NULL);
        if (*file.kept_name) {
            if (!checkpoint_file_fetch(state_folder, file.kept_name, path, err)) return false;
        } else if (!g_file_set_contents_full(path, file.contents.data, (gssize)file.contents.size,
                                             G_FILE_SET_CONTENTS_NONE, 0600, NULL)) {
            return error_from_errno(err, "writing %s", path);
        }
    }
    errno = EIO;
    return !wire.failed || error_set(err, "the checkpoint's list of files makes no sense");
}
