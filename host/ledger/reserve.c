/* Makes and cancels reservations. */
#include "host/ledger/rules.h"

#include <inttypes.h>

enum {
    MOST_NAME_BYTES = 253,
    MOST_MEMBERS = 1024,
    LATE_MS = 5 * 60 * 1000, /* "now" on the clock of another machine can be this long ago */
};

#define LAST_DATE INT64_C(253402300799000) /* the end of the year 9999 */

static bool is_name(const char *text) {
    const size_t length = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.");
    return g_ascii_isalnum(*text) && !text[length] && length <= MOST_NAME_BYTES;
}

static int check_dates(const ledger *self, const berth_reservation *wanted, reserving how, berth_error *err) {
    if (wanted->start > LAST_DATE || wanted->end > LAST_DATE) return berth_fail(err, "its dates are too far off");
    if (reservation_end(wanted) <= wanted->start) return berth_fail(err, "it must end after it starts");
    if (!wanted->end && !wanted->maintenance) return berth_fail(err, "only maintenance can be without an end");
    if (how.from_file) return 0;
    if (reservation_end(wanted) <= self->now)
        return berth_fail(err, "its end, %s, has passed", time_text(self->scratch, wanted->end));
    if (wanted->start < self->now - LATE_MS)
        return berth_fail(err, "its start, %s, has passed; to start at once, say \"now\"",
                          time_text(self->scratch, wanted->start));
    return 0;
}

static int check_form(const berth_reservation *wanted, berth_error *err) {
    const size_t members = (size_t)wanted->queues.count + wanted->cohorts.count + wanted->users.count;
    if (!is_name(wanted->name)) return berth_fail(err, "a name is made of letters, digits, '-', '_' and '.'");
    if (wanted->reason && strlen(wanted->reason) > MOST_REASON_BYTES)
        return berth_fail_as(err, "limit", "the reason is longer than %d bytes", MOST_REASON_BYTES);
    if (members > MOST_MEMBERS) return berth_fail_as(err, "limit", "its team has more than %d names", MOST_MEMBERS);
    if (wanted->maintenance == (members > 0))
        return berth_fail(err, "it must be either for maintenance, or for a team of queues, cohorts or users");
    if (wanted->drain && !(wanted->maintenance && wanted->nodes.count))
        return berth_fail(err, "a drain is maintenance of named nodes");
    if (wanted->count && wanted->gpus) return berth_fail(err, "it can be for a count of nodes or of GPUs, not both");
    if (!wanted->flavor == !wanted->nodes.count || (reservation_is_amount(wanted) && !wanted->flavor))
        return berth_fail(err, "it needs either named nodes, or a flavor with a count of nodes or of GPUs");
    return 0;
}

static const berth_queue *find_cohort(const berth_state *state, const char *name) {
    for (uint32_t i = 0; i < state->cohorts.count; i++)
        if (g_str_equal(state->cohorts.items[i]->spec->name, name)) return state->cohorts.items[i];
    return NULL;
}

static int check_team(const ledger *self, const berth_reservation *wanted, berth_error *err) {
    for (uint32_t i = 0; i < wanted->queues.count; i++)
        if (!ledger_queue(self, wanted->queues.items[i], err)) return -1;
    for (uint32_t i = 0; i < wanted->cohorts.count; i++)
        if (!find_cohort(self->state, wanted->cohorts.items[i]))
            return berth_fail_as(err, "not-found", "there is no cohort \"%s\" (cohorts: %s)", wanted->cohorts.items[i],
                                 ledger_known(self, BERTH_OBJECT_KIND_COHORT));
    return strings_have(&wanted->users, "") ? berth_fail(err, "a user's name is empty") : 0;
}

/* What the team could have of the slot at most. Members that borrow from one cohort are counted as if each could. */
static berth_amount team_top(const berth_state *state, const berth_reservation *made, berth_slot slot) {
    berth_amount top = 0;
    for (uint32_t i = 0; slot != BERTH_NO_SLOT && i < made->queues.count; i++)
        top = berth_add(top, berth_top(berth_find_queue(state, made->queues.items[i]), slot));
    for (uint32_t i = 0; slot != BERTH_NO_SLOT && i < made->cohorts.count; i++)
        top = berth_add(top, berth_top(find_cohort(state, made->cohorts.items[i]), slot));
    return top;
}

/* A reservation gives no quota. Nodes are judged by their GPUs, or else by their CPUs, on the first one's flavors. */
static void warn_of_quota(const ledger *self, const berth_reservation *made, berth_strings *warnings) {
    const berth_state *state = self->state;
    const berth_node *first = made->nodes.count ? berth_find_node(state, made->nodes.items[0]) : NULL;
    if (!first || made->maintenance || made->users.count) return;
    const char *resource = first->gpu == BERTH_NO_RESOURCE ? "cpu" : state->nodes.resources.items[first->gpu].name;
    berth_amount reserved = 0, top = 0;
    for (uint32_t i = 0; i < made->nodes.count; i++) {
        const berth_node *node = berth_find_node(state, made->nodes.items[i]);
        if (node && node->flavors.count && strings_have(&first->flavors, node->flavors.items[0]))
            reserved = berth_add(reserved, berth_node_capacity(node, berth_find_resource(state, resource)));
    }
    for (uint32_t i = 0; i < first->flavors.count; i++)
        top = berth_add(top, team_top(state, made, berth_find_slot(state, first->flavors.items[i], resource)));
    if (top < reserved)
        BERTH_PUSH(self->scratch, *warnings,
                   berth_format(self->scratch,
                                "reservation \"%s\" has %s %s, but its team's quota allows at most %s; raise that, or "
                                "the rest will stand idle",
                                made->name, berth_amount_text(self->scratch, resource, reserved), resource,
                                berth_amount_text(self->scratch, resource, top)));
}

/* But for what the host has added. */
static bool is_same(berth_reservation known, const berth_reservation *wanted) {
    known.started = false;
    if (known.flavor) known.nodes = (berth_strings){0};
    return codec_same(&codec_reservation, &known, wanted);
}

static int check_new(const ledger *self, berth_reservation *wanted, reserving how, berth_strings *warnings,
                     berth_error *err) {
    const berth_reservation *known = records_get(self->state->nodes.reservations, wanted->name);
    if (known && !how.from_file) return berth_fail_as(err, "conflict", "it exists; cancel it, or choose another name");
    if (!known && g_tree_nnodes(self->state->nodes.reservations) >= MOST_RESERVATIONS)
        return berth_fail_as(err, "limit", "there are %d reservations already", MOST_RESERVATIONS);
    return check_dates(self, wanted, how, err) || check_team(self, wanted, err) ||
                   reserve_nodes(self, wanted, how, warnings, err)
               ? -1
               : 0;
}

/* Jobs, drains and other reservations come and go while a file stays as it is, and a host must be able to return. */
static bool is_overtaken(const ledger *self, reserving how, const berth_error *err) {
    return how.from_file && self->state->epoch > 1 && g_str_equal(err->code, "conflict");
}

static int reserve(ledger *self, berth_reservation *wanted, reserving how, berth_strings *warnings, berth_error *err) {
    const berth_reservation *known = records_get(self->state->nodes.reservations, wanted->name);
    if (check_form(wanted, err)) return -1;
    if (known && is_same(*known, wanted)) return 0;
    if (how.from_file && wanted->start < wanted->end && wanted->end <= self->now) {
        if (known) EMIT(self, reservation_changed, .name = wanted->name);
        return 0;
    }
    if (check_new(self, wanted, how, warnings, err)) {
        if (!is_overtaken(self, how, err)) return -1;
        BERTH_PUSH(self->scratch, *warnings,
                   berth_format(self->scratch, "not reserved: reservation \"%s\": %s", wanted->name, err->message));
        return 0;
    }
    wanted->started = wanted->start <= self->now;
    EMIT(self, reservation_changed, .name = wanted->name, .reservation = wanted);
    warn_of_quota(self, wanted, warnings);
    return 0;
}

int ledger_reserve(ledger *self, const berth_reservation *wanted, reserving how, const berth_reservation **made,
                   berth_strings *warnings, berth_error *err) {
    berth_reservation own = *wanted;
    own.started = false;
    if (!own.name)
        own.name =
            berth_format(self->scratch, "%s-%" PRId64, own.drain ? "drain" : "reservation", self->state->seq + 1);
    if (own.reason && !*own.reason) own.reason = NULL;
    if (reserve(self, &own, how, warnings, err))
        return wanted->name ? berth_fail(err, "reservation \"%.64s\": %s", own.name, err->message) : -1;
    *made = records_get(self->state->nodes.reservations, own.name);
    return 0;
}

int ledger_cancel_reservations(ledger *self, const berth_strings *names, berth_error *err) {
    GTree *all = self->state->nodes.reservations;
    for (uint32_t i = 0; i < names->count; i++)
        if (!records_get(all, names->items[i]))
            return berth_fail_as(err, "not-found", "there is no reservation \"%.64s\"; `berth reserve` lists them",
                                 names->items[i]);
    for (uint32_t i = 0; i < names->count; i++)
        if (records_get(all, names->items[i])) EMIT(self, reservation_changed, .name = names->items[i]);
    return 0;
}

void ledger_lift_drains(ledger *self, const berth_strings *nodes) {
    const berth_reservation_list all = reservations_list(self->state, self->scratch);
    g_autoptr(GHashTable) lifted = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < nodes->count; i++) g_hash_table_add(lifted, (char *)nodes->items[i]);
    for (uint32_t i = 0; i < all.count; i++) {
        if (!all.items[i]->drain) continue;
        berth_reservation *rest = codec_copy(self->scratch, &codec_reservation, all.items[i]);
        uint32_t kept = 0;
        for (uint32_t k = 0; k < rest->nodes.count; k++)
            if (!g_hash_table_contains(lifted, rest->nodes.items[k])) rest->nodes.items[kept++] = rest->nodes.items[k];
        if (kept == rest->nodes.count) continue;
        rest->nodes.count = kept;
        EMIT(self, reservation_changed, .name = rest->name, .reservation = kept ? rest : NULL);
    }
}
