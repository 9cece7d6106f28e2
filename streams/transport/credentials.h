/* What a node needs for mutual TLS: the authority that it trusts, and its own certificate and key.
 *
 * They are read once, so files that are replaced later change no link. Any thread may use them. */
#ifndef WEIR_STREAMS_TRANSPORT_CREDENTIALS_H
#define WEIR_STREAMS_TRANSPORT_CREDENTIALS_H

#include <nng/nng.h>

#include "base/report/error.h"

/* Paths of PEM files. */
struct credential_files {
    const char *authority, *certificate, *key;
};

struct credentials;

/* Borrows the paths. */
struct credentials *credentials_read(struct credential_files files, struct error *err);
/* Accepts NULL. */
void credentials_free(struct credentials *credentials);

/* Accepts any certificate that the authority has signed, since a listener does not know who dials it. */
bool credentials_give_listener(const struct credentials *credentials, nng_listener listener,
                               struct error *err);
/* Accepts only one that also names the host of `address`, which is HOST:PORT. */
bool credentials_give_dialer(const struct credentials *credentials, nng_dialer dialer, const char *address,
                             struct error *err);

/* Fails if those who dial `address` would refuse the certificate in this file for its names. Passes a file
 * that holds no certificate, which the calls above report. */
bool credentials_check_name(const char *certificate_path, const char *address, struct error *err);

#endif
