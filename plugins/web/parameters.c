/* Reads a query string. A parameter that would be ignored is refused, so that a misspelt filter never passes for one
 * that matches everything. */
#include "web.h"

#include <inttypes.h>

const char *parameter_text(parameters *self, const char *name) {
    BERTH_PUSH(self->arena, self->known, name);
    return MHD_lookup_connection_value(self->connection, MHD_GET_ARGUMENT_KIND, name);
}

const char *parameter_required(parameters *self, const char *name) {
    const char *text = parameter_text(self, name);
    if (!text) self->failed = berth_fail(self->err, "the parameter %s is missing", name);
    return text;
}

berth_strings parameter_list(parameters *self, const char *name) {
    const char *text = parameter_text(self, name);
    g_auto(GStrv) parts = g_strsplit(text ? text : "", ",", -1);
    berth_strings list = {0};
    for (char **part = parts; *part; part++) BERTH_PUSH(self->arena, list, berth_format(self->arena, "%s", *part));
    return list;
}

int64_t parameter_number(parameters *self, const char *name, int64_t least, int64_t most, int64_t otherwise) {
    const char *text = parameter_text(self, name);
    gint64 value = otherwise;
    if (text ? g_ascii_string_to_signed(text, 10, least, most, &value, NULL) : value >= least) return value;
    self->failed = berth_fail(self->err, "%s must be a whole number from %" PRId64 " to %" PRId64, name, least, most);
    return 0;
}

static bool is_known(const parameters *self, const char *name) {
    for (uint32_t i = 0; i < self->known.count; i++)
        if (g_str_equal(name, self->known.items[i])) return true;
    return false;
}

static int check(const parameters *self, const char *name, const char *value, size_t value_size) {
    if (!is_known(self, name)) {
        const char *known = "none";
        for (uint32_t i = 0; i < self->known.count; i++)
            known = i ? berth_format(self->arena, "%s, %s", known, self->known.items[i]) : self->known.items[i];
        return berth_fail(self->err, "there is no parameter \"%.64s\" (parameters: %s)", name, known);
    }
    if (!value || strlen(value) != value_size) return berth_fail(self->err, "%s needs a value, without NUL", name);
    if (value != MHD_lookup_connection_value(self->connection, MHD_GET_ARGUMENT_KIND, name))
        return berth_fail(self->err, "%s is given more than once", name);
    return 0;
}

static enum MHD_Result on_parameter(void *context, G_GNUC_UNUSED enum MHD_ValueKind kind, const char *name,
                                    G_GNUC_UNUSED size_t name_size, const char *value, size_t value_size) {
    parameters *self = context;
    self->failed = self->failed || check(self, name, value, value_size);
    return self->failed ? MHD_NO : MHD_YES;
}

int parameters_end(parameters *self) {
    MHD_get_connection_values_n(self->connection, MHD_GET_ARGUMENT_KIND, on_parameter, self);
    return self->failed ? -1 : 0;
}
