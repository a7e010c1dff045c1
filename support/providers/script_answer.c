/* Reads what a script has printed. An answer with any fault counts for nothing, since a machine that is left out of a
 * listing would be taken for gone. */
#include "support/process/process.h"
#include "support/providers/providers.h"

enum { LONGEST_WORD = 255, LARGEST_RESERVATION = 1000000 };

typedef struct {
    berth_arena *arena;
    const char *fault; /* the first key that is missing or wrong */
} reader;

static void blame(reader *r, const char *key) {
    if (!r->fault) r->fault = key;
}

/* Printable ASCII without spaces and not like an option, since executors pass ids and addresses on. */
static bool is_word(const char *text) {
    size_t length = 0;
    while (g_ascii_isgraph(text[length])) length++;
    return length && length <= LONGEST_WORD && !text[length] && *text != '-';
}

static const char *word(reader *r, const json_t *from, const char *key, bool needed) {
    const json_t *value = json_object_get(from, key);
    if (!needed && (!value || json_is_null(value))) return NULL;
    const char *text = json_string_value(value);
    if (text && is_word(text)) return berth_format(r->arena, "%s", text);
    blame(r, key);
    return "";
}

static const char *sentence(reader *r, const json_t *from, const char *key) {
    const char *text = json_string_value(json_object_get(from, key));
    return text ? program_quote(text, r->arena) : NULL;
}

static int choice(reader *r, const json_t *from, const char *key, const char *const *words) {
    const char *given = json_string_value(json_object_get(from, key));
    for (int i = 0; words[i]; i++)
        if (!g_strcmp0(given, words[i])) return i;
    blame(r, key);
    return 0;
}

static berth_time date(reader *r, const json_t *from, const char *key) {
    berth_time time = 0;
    g_autoptr(GDateTime) when = g_date_time_new_from_iso8601(word(r, from, key, true), NULL);
    if (when) time = g_date_time_to_unix(when) * 1000 + g_date_time_get_microsecond(when) / 1000;
    if (time <= 0) blame(r, key);
    return time;
}

static void read_listed(reader *r, const json_t *from, berth_provided_machine *machine) {
    static const char *const states[] = {"starting", "running", "stopped", "ending", "gone", NULL};
    machine->state = choice(r, from, "state", states);
    machine->address = word(r, from, "address", machine->state == BERTH_PROVIDED_RUNNING);
    machine->zone = word(r, from, "zone", false);
    if (!json_is_object(json_object_get(from, "tags"))) blame(r, "tags");
    machine->tags = tags_from_json(json_object_get(from, "tags"), r->arena);
    const char *reason = sentence(r, from, "reason");
    machine->reason = berth_format(r->arena, "machine %s is %s (%s)", machine->id, states[machine->state],
                                   reason ? reason : "the script gives no reason");
}

static void read_machines(reader *r, const json_t *answer, bool listed, berth_provider_result *result) {
    const json_t *all = json_object_get(answer, "machines");
    if (!json_is_array(all) || !(listed || json_array_size(all))) blame(r, "machines");
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(all) && !r->fault; i++) {
        const json_t *each = json_array_get(all, i);
        berth_provided_machine machine = {.id = word(r, each, "id", true), .type = word(r, each, "type", false)};
        if (!g_hash_table_add(ids, (char *)machine.id)) blame(r, "id");
        if (listed) read_listed(r, each, &machine);
        BERTH_PUSH(r->arena, result->machines, machine);
    }
}

static const berth_provided_reservation *read_reservation(reader *r, const json_t *answer) {
    static const char *const states[] = {"scheduled", "active", "ended", NULL};
    static const berth_block_phase phases[] = {BERTH_BLOCK_PHASE_UPCOMING, BERTH_BLOCK_PHASE_OPEN,
                                               BERTH_BLOCK_PHASE_UNUSABLE};
    const int state = choice(r, answer, "state", states);
    const json_t *size = json_object_get(answer, "size");
    berth_provided_reservation *read = berth_alloc(r->arena, sizeof *read);
    *read =
        (berth_provided_reservation){.phase = phases[state], .state = states[state], .size = json_integer_value(size)};
    if (!json_is_integer(size) || read->size < 0 || read->size > LARGEST_RESERVATION) blame(r, "size");
    read->start = date(r, answer, "start");
    read->end = date(r, answer, "end");
    if (read->end <= read->start) blame(r, "end");
    return read;
}

static void read_error(reader *r, const json_t *answer, berth_provider_result *result) {
    result->code = word(r, answer, "error", true);
    result->message = sentence(r, answer, "message");
    result->verdict = g_str_equal(result->code, "sold-out")    ? BERTH_PROVIDER_SOLD_OUT
                      : g_str_equal(result->code, "not-found") ? BERTH_PROVIDER_NOT_FOUND
                                                               : BERTH_PROVIDER_REFUSED;
}

int script_answer_read(script_verb verb, const char *output, berth_arena *arena, berth_provider_result *result,
                       berth_error *err) {
    json_error_t error;
    json_auto_t *answer = json_loads(output, JSON_REJECT_DUPLICATES, &error);
    if (!answer)
        return berth_fail(err, "printed no valid JSON (line %d: %s)", error.line, program_quote(error.text, arena));
    if (!json_is_object(answer)) return berth_fail(err, "printed a JSON list in place of an object");
    reader r = {.arena = arena};
    if (json_object_get(answer, "error") && !json_is_null(json_object_get(answer, "error")))
        read_error(&r, answer, result);
    else if (verb == SCRIPT_RESERVATION)
        result->reservation = read_reservation(&r, answer);
    else if (verb != SCRIPT_TERMINATE)
        read_machines(&r, answer, verb == SCRIPT_LIST, result);
    return r.fault ? berth_fail(err, "printed an answer with no valid \"%s\"", r.fault) : 0;
}
