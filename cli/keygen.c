/* berth keygen: makes a CURVE key pair. It never replaces a file, and leaves both halves or neither. */
#include "cli/common/common.h"
#include "formats/config/config.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int write_key(const char *path, const char *key, mode_t mode, berth_error *err) {
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0 && errno == EEXIST)
        return berth_fail(err, "%s exists already; choose another name, or remove it first", path);
    if (file < 0) return berth_fail(err, "cannot create %s: %s", path, g_strerror(errno));
    const int cause = dprintf(file, "%s\n", key) < 0 || fsync(file) ? errno : 0;
    close(file);
    if (!cause) return 0;
    unlink(path);
    return berth_fail(err, "cannot write %s: %s", path, g_strerror(cause));
}

static int run(cli *self) {
    if (cli_parse(self, NULL)) return -1;
    if (self->operands.count != 1 || !*self->operands.items[0]) return cli_usage(self, "one name is needed");
    char public_key[KEY_LETTERS + 1], secret_key[KEY_LETTERS + 1];
    if (zmq_curve_keypair(public_key, secret_key)) return berth_fail(self->err, "this libzmq has no CURVE");
    const char *secret_path = berth_format(self->arena, "%s.key", self->operands.items[0]);
    if (write_key(secret_path, secret_key, 0600, self->err)) return -1;
    if (write_key(berth_format(self->arena, "%s.pub", self->operands.items[0]), public_key, 0644, self->err)) {
        unlink(secret_path);
        return -1;
    }
    puts(public_key);
    return 0;
}

const command command_keygen = {
    .name = "keygen",
    .operands = "NAME",
    .summary = "Make a key pair for TCP",
    .details =
        "Writes the secret key to NAME.key and the public one to NAME.pub, and prints the public one.\n"
        "The host needs a pair, and so does each client or plugin, whose public key goes in the host's keys file.",
    .examples = "berth keygen host\n"
                "berth keygen ann",
    .offline = true,
    .run = run,
};
