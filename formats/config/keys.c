/* Reads keys. No message here ever quotes one, since it may be a secret in the wrong place. */
#include "formats/config/keys.h"

#include "formats/config/sections.h"
#include "schemas/codec/codec.h"

#include <sys/stat.h>
#include <zmq.h>

static bool is_key(const char *text) {
    uint8_t bytes[KEY_LETTERS / 5 * 4];
    return strlen(text) == KEY_LETTERS && g_str_is_ascii(text) && zmq_z85_decode(bytes, text);
}

const char *keys_read_one(const char *path, bool secret, berth_arena *arena, berth_error *err) {
    g_autofree char *text = text_file_read(path, 1, err);
    struct stat file;
    if (!text) return NULL;
    if (!is_key(g_strstrip(text)))
        berth_fail(err, "%s: it is not a key; `berth keygen NAME` makes one", path);
    else if (secret && stat(path, &file) == 0 && (file.st_mode & (S_IRWXG | S_IRWXO)))
        berth_fail(err, "%s: a secret key must be private to its owner; name the .key file, and give it mode 600",
                   path);
    else
        return berth_format(arena, "%s", text);
    return NULL;
}

static bool starts_a_topic(const char *prefix) {
    for (int topic = BERTH_NO_TOPIC + 1; *prefix && topic < CODEC_TOPICS; topic++)
        if (g_str_has_prefix(codec_topics[topic].name, prefix)) return true;
    return g_str_has_prefix(prefix, "ext.");
}

static void read_scope(reader *r, const datum *entry, berth_key_view *key) {
    const datum *queues = datum_get(r, entry, "queues"), *topics = datum_get(r, entry, "topics");
    key->queues = datum_strings(r, queues);
    key->topics = datum_strings(r, topics);
    if (key->role == BERTH_ROLE_SUBMITTER && !key->queues.count)
        datum_fail(r, entry, "a submitter needs queues, the list of those that it may use");
    if (queues && key->role != BERTH_ROLE_SUBMITTER) datum_fail(r, queues, "only a submitter is limited to queues");
    if (topics && key->role != BERTH_ROLE_PLUGIN) datum_fail(r, topics, "only a plugin is limited to topics");
    for (uint32_t i = 0; !r->failed && i < key->topics.count; i++)
        if (!starts_a_topic(key->topics.items[i]))
            datum_fail(r, topics, "\"%s\" is not the start of any topic", key->topics.items[i]);
}

static void refuse_repeat(reader *r, const datum *entry, GHashTable *seen, const char *what, const char *value) {
    const char *earlier = g_hash_table_lookup(seen, value);
    if (earlier) datum_fail(r, entry, "its %s is used twice, first at %s", what, earlier);
    g_hash_table_insert(seen, (char *)value, (char *)datum_source(r, entry));
}

int keys_read_list(const char *path, berth_key_view_list *keys, berth_arena *arena, berth_error *err) {
    reader r = {.arena = arena, .file = text_file_name(path), .err = err};
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const datum *root = datum_refuse_unknown(&r, config_parse(&r, path, arena), WORDS("keys"));
    DATUM_EACH(&r, entry, datum_items(&r, datum_need(&r, root, "keys"))) {
        berth_key_view *key = BERTH_ADD(arena, *keys);
        key->name =
            config_begin_entry(&r, entry, "key", WORDS("name", "public", "role", "user", "queues", "topics")).name;
        key->public_key = datum_text(&r, datum_need(&r, entry, "public"), "");
        if (!is_key(key->public_key))
            datum_fail(&r, entry, "public must be the %d characters of the key's .pub file", KEY_LETTERS);
        key->role = datum_word(&r, datum_need(&r, entry, "role"), WORDS("observer", "submitter", "plugin", "admin"),
                               BERTH_ROLE_OBSERVER);
        key->user = datum_name(&r, datum_get(&r, entry, "user"), NULL);
        read_scope(&r, entry, key);
        refuse_repeat(&r, entry, seen, "name", key->name);
        refuse_repeat(&r, entry, seen, "public key", key->public_key);
    }
    return r.failed ? -1 : 0;
}
