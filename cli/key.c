/* berth key: shows and changes the keys that a live host lets in. */
#include "cli/command.h"
#include "cli/output.h"
#include "cli/table.h"

static void print_table(const berth_key_view_list *keys) {
    g_autoptr(table) rows = table_new("NAME ROLE STATE USER SCOPE");
    for (uint32_t i = 0; i < keys->count; i++) {
        const berth_key_view *key = keys->items[i];
        const berth_strings *scope = key->queues.count ? &key->queues : &key->topics;
        g_autoptr(GString) names = g_string_new(NULL);
        for (uint32_t j = 0; j < scope->count; j++)
            g_string_append_printf(names, "%s%s", j ? "," : "", scope->items[j]);
        table_text(rows, key->name);
        table_text(rows, codec_words_role[key->role]);
        table_text(rows, key->revoked ? "revoked" : "valid");
        table_text(rows, key->user);
        table_text(rows, names->len ? names->str : NULL);
    }
    table_print(rows);
}

static int list(cli *self) {
    const berth_reply_keys *reply = cli_ask(self, BERTH_REQUEST_KEY_LIST, &(berth_request_key_list){0});
    if (!reply) return -1;
    if (self->json)
        output_list(&codec_key_view, &reply->keys);
    else
        print_table(&reply->keys);
    return 0;
}

static int run(cli *self) {
    if (cli_parse(self, NULL)) return -1;
    const char *const *words = self->operands.items;
    const uint32_t count = self->operands.count;
    if (count == 1 && g_str_equal(words[0], "list")) return list(self);
    if (count == 1 && g_str_equal(words[0], "reload"))
        return cli_tell(self, BERTH_REQUEST_KEY_RELOAD, &(berth_request_key_reload){0});
    if (count == 2 && g_str_equal(words[0], "revoke"))
        return cli_tell(self, BERTH_REQUEST_KEY_REVOKE, &(berth_request_key_revoke){.name = words[1]});
    return cli_usage(self, "expected `berth key list`, `reload` or `revoke NAME`");
}

const command command_key = {
    .name = "key",
    .operands = "list | reload | revoke NAME",
    .summary = "List, reload or revoke the keys for TCP",
    .details = "reload reads the keys file again; if it is wrong, the old keys stay in force. revoke shuts a key out\n"
               "for good, even while the file lists it: its plugins are dropped and its subscriptions end.",
    .examples = "berth key list\n"
                "berth key reload\n"
                "berth key revoke ann",
    .has_json = true,
    .run = run,
};
