/* Preloaded into weir, it holds up one batch in four for a random time, so that tasks meet in ever new
 * orders. */
#include <dlfcn.h>
#include <nng/nng.h>
#include <sys/random.h>
#include <unistd.h>

static void dawdle(void) {
    unsigned short chance = 0;
    if (getrandom(&chance, sizeof chance, 0) > 0 && chance % 4 == 0) usleep(chance / 64);
}

int nng_sendmsg(nng_socket socket, nng_msg *message, int flags) {
    dawdle();
    return ((int (*)(nng_socket, nng_msg *, int))dlsym(RTLD_NEXT, "nng_sendmsg"))(socket, message, flags);
}

int nng_recvmsg(nng_socket socket, nng_msg **message, int flags) {
    int failure =
        ((int (*)(nng_socket, nng_msg **, int))dlsym(RTLD_NEXT, "nng_recvmsg"))(socket, message, flags);
    if (!failure) dawdle();
    return failure;
}
