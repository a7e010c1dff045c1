/* berth key: shows and changes the keys that a live host lets in. */
#include "cli/common/common.h"

static void add_key(table *rows, const void *view, G_GNUC_UNUSED berth_arena *arena) {
    const berth_key_view *key = view;
    table_text(rows, key->name);
    table_text(rows, codec_words_role[key->role]);
    table_text(rows, key->revoked ? "revoked" : "valid");
    table_value(rows, key->user);
    table_values(rows, key->queues.count ? &key->queues : &key->topics, ",");
}

static int list(cli *self) {
    if (cli_parse(self, NULL)) return -1;
    const berth_reply_keys *reply = cli_ask(self, BERTH_REQUEST_KEY_LIST, &(berth_request_key_list){0});
    if (!reply) return -1;
    cli_print_list(self, &codec_key_view, &reply->keys, "KEY ROLE STATE USER SCOPE", add_key);
    return 0;
}

static const command key_list = {
    .name = "key list",
    .summary = "List the keys that the host knows",
    .details = "SCOPE is the queues of a submitter, or the topics of a plugin.",
    .examples = "berth key list\n"
                "berth key list -o json",
    .has_json = true,
    .run = list,
};

static int reload(cli *self) {
    return cli_parse(self, NULL) ? -1 : cli_tell(self, BERTH_REQUEST_KEY_RELOAD, &(berth_request_key_reload){0});
}

static const command key_reload = {
    .name = "key reload",
    .summary = "Read the keys file again",
    .details = "If the file is wrong, the old keys stay in force.",
    .examples = "berth key reload",
    .run = reload,
};

static int revoke_key(cli *self) {
    if (cli_parse(self, NULL) || cli_expect_operands(self, 1)) return -1;
    return cli_tell(self, BERTH_REQUEST_KEY_REVOKE, &(berth_request_key_revoke){.name = self->operands.items[0]});
}

static const command key_revoke = {
    .name = "key revoke",
    .operands = "NAME",
    .summary = "Shut a key out for good",
    .details = "It stays out even while the keys file lists it. Its plugins are dropped and its subscriptions end.",
    .examples = "berth key revoke ann",
    .run = revoke_key,
};

const command command_key = {
    .name = "key",
    .summary = "List, reload or revoke the keys for TCP",
    .details = "They are those of the file that bus.keys names in berth.cfg. `berth keygen` makes a pair.",
    .examples = "berth key list\n"
                "berth key revoke ann",
    .verbs = (const command *const[]){&key_list, &key_reload, &key_revoke, NULL},
};
