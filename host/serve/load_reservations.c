/* Brings the reservations of berth.cfg into the ledger, once the objects that they name are there. */
#include "host/serve/load_reservations.h"
#include "base/source.h"

static int load(ledger *books, input *in, const input_reservation *given, bool is_imagined, berth_error *err) {
    berth_reservation wanted = *given->wanted;
    if (given->is_relative && !is_imagined)
        return berth_fail(err, "reservation \"%s\": only a plan or a simulation can count from its start; give a date",
                          wanted.name);
    if (given->is_relative) {
        wanted.start = berth_add(books->now, wanted.start);
        wanted.end = wanted.end ? berth_add(books->now, wanted.end) : 0;
    }
    /* Input from files gets the checks of the schema, as it would have on a socket. */
    g_autoptr(GString) bytes = g_string_new(NULL);
    codec_encode(bytes, &codec_reservation, &wanted, CODEC_SPARSE);
    const berth_reservation *made = NULL;
    const berth_reservation *checked = codec_decode(books->scratch, &codec_reservation, bytes->str, bytes->len, err);
    berth_strings warnings = {0};
    if (!checked ||
        ledger_reserve(books, checked, (reserving){.force = given->force, .from_file = true}, &made, &warnings, err))
        return -1;
    for (uint32_t i = 0; i < warnings.count; i++)
        BERTH_PUSH(in->arena, in->warnings, berth_format(in->arena, "%s: %s", given->source, warnings.items[i]));
    return 0;
}

int host_load_reservations(ledger *books, input *in, bool is_imagined, berth_error *err) {
    for (uint32_t i = 0; i < in->reservations.count; i++)
        if (load(books, in, &in->reservations.items[i], is_imagined, err))
            return source_blame(in->reservations.items[i].source, err);
    return 0;
}

void host_reload_reservations(ledger *books, input *in) {
    berth_error err;
    for (uint32_t i = 0; i < in->reservations.count; i++)
        if (load(books, in, &in->reservations.items[i], false, &err))
            BERTH_PUSH(in->arena, in->warnings,
                       berth_format(in->arena, "%s: not reserved: %s", in->reservations.items[i].source, err.message));
}
