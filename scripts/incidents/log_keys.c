/* Preloaded, makes any program that uses OpenSSL write its TLS secrets to the file that SSLKEYLOGFILE names. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef void LogLine(const void *connection, const char *line);

static void log_line(const void *connection, const char *line) {
    (void)connection;
    FILE *file = fopen(getenv("SSLKEYLOGFILE"), "a");
    fprintf(file, "%s\n", line);
    fclose(file);
}

void *SSL_new(void *context) {
    void (*set_callback)(void *, LogLine *) = dlsym(RTLD_NEXT, "SSL_CTX_set_keylog_callback");
    void *(*real_new)(void *) = dlsym(RTLD_NEXT, "SSL_new");
    set_callback(context, log_line);
    return real_new(context);
}
