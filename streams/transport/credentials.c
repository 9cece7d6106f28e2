#include "streams/transport/credentials.h"

#include <glib.h>
#include <mbedtls/x509_crt.h>
#include <nng/supplemental/tls/tls.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory/alloc.h"

struct credentials {
    struct credential_files files;
    char *authority, *certificate, *key;
};

static bool read_pem(const char *path, char **text, struct error *err) {
    GError *fault = NULL;
    if (g_file_get_contents(path, text, NULL, &fault)) return true;
    error_set(err, "%s", fault->message);
    g_error_free(fault);
    return false;
}

struct credentials *credentials_read(struct credential_files files, struct error *err) {
    struct credentials *credentials = alloc_zeroed(1, sizeof *credentials);
    credentials->files = files;
    if (read_pem(files.authority, &credentials->authority, err) &&
        read_pem(files.certificate, &credentials->certificate, err) &&
        read_pem(files.key, &credentials->key, err))
        return credentials;
    credentials_free(credentials);
    return NULL;
}

void credentials_free(struct credentials *credentials) {
    if (!credentials) return;
    g_free(credentials->authority);
    g_free(credentials->certificate);
    g_free(credentials->key);
    free(credentials);
}

/* As a certificate has it: an IPv6 address has no brackets and no zone. The caller frees it with g_free(). */
static char *host_of(const char *address) {
    if (*address == '[') return g_strndup(address + 1, strcspn(address + 1, "%]"));
    return g_strndup(address, strcspn(address, ":"));
}

/* For a dialer of `host`, or for a listener if that is NULL. A config holds one name, so dialers share none.
 */
static nng_tls_config *config_new(const struct credentials *credentials, const char *host,
                                  struct error *err) {
    const struct credential_files *files = &credentials->files;
    nng_tls_config *config = NULL;
    if (nng_tls_config_alloc(&config, host ? NNG_TLS_MODE_CLIENT : NNG_TLS_MODE_SERVER)) {
        error_set(err, "this build of nng has no TLS");
        return NULL;
    }
    if (nng_tls_config_auth_mode(config, NNG_TLS_AUTH_MODE_REQUIRED) ||
        (host && nng_tls_config_server_name(config, host))) {
        error_set(err, "this build of nng cannot check certificates");
    } else if (nng_tls_config_ca_chain(config, credentials->authority, NULL)) {
        error_set(err, "%s is not a certificate in PEM form", files->authority);
    } else if (nng_tls_config_own_cert(config, credentials->certificate, credentials->key, NULL)) {
        error_set(err, "%s and %s are not a certificate and an unencrypted key in PEM form",
                  files->certificate, files->key);
    } else {
        return config;
    }
    nng_tls_config_free(config);
    return NULL;
}

/* The listener or dialer that was given the config holds a reference of its own. */
static bool release_config(nng_tls_config *config, int failure, struct error *err) {
    nng_tls_config_free(config);
    return !failure || error_set(err, "setting up TLS: %s", nng_strerror(failure));
}

bool credentials_give_listener(const struct credentials *credentials, nng_listener listener,
                               struct error *err) {
    nng_tls_config *config = config_new(credentials, NULL, err);
    return config && release_config(config, nng_listener_set_ptr(listener, NNG_OPT_TLS_CONFIG, config), err);
}

bool credentials_give_dialer(const struct credentials *credentials, nng_dialer dialer, const char *address,
                             struct error *err) {
    char *host = host_of(address);
    nng_tls_config *config = config_new(credentials, host, err);
    g_free(host);
    return config && release_config(config, nng_dialer_set_ptr(dialer, NNG_OPT_TLS_CONFIG, config), err);
}

/* nng does not tell why a handshake failed, so this asks the library that nng asks. */
static bool lacks_name(const char *certificate_path, const char *host) {
    mbedtls_x509_crt chain;
    uint32_t faults = 0;
    mbedtls_x509_crt_init(&chain);
    bool is_refused = !mbedtls_x509_crt_parse_file(&chain, certificate_path) &&
                      mbedtls_x509_crt_verify(&chain, &chain, NULL, host, &faults, NULL, NULL) ==
                          MBEDTLS_ERR_X509_CERT_VERIFY_FAILED;
    mbedtls_x509_crt_free(&chain);
    return is_refused && faults & MBEDTLS_X509_BADCERT_CN_MISMATCH;
}

bool credentials_check_name(const char *certificate_path, const char *address, struct error *err) {
    char *host = host_of(address);
    char *ip = g_strdup_printf(",IP:%s (Mbed TLS before 3.5 reads only the DNS entry)", host);
    bool ok = !lacks_name(certificate_path, host) ||
              error_set(err,
                        "the certificate %s does not name %s, which the other nodes dial; make one with "
                        "subjectAltName=DNS:%s%s",
                        certificate_path, host, host, g_hostname_is_ip_address(host) ? ip : "");
    g_free(ip);
    g_free(host);
    return ok;
}
