/* Builds a message as a plugin does, on the stack and in a list, and writes what the encoder makes of it. The test
 * compiles this against today's headers, and links it with the tables of a later release. */
#include "schemas/codec/codec.h"

#include <stdio.h>

int main(void) {
    berth_admission admission = {.job = 7}, *admissions[] = {&admission};
    const berth_round_decisions decisions = {.stamp = &(berth_stamp){.round = 3}, .admissions = {admissions, 1, 0}};
    g_autoptr(GString) bytes = g_string_new(NULL);
    codec_encode(bytes, codec_topics[BERTH_ROUND_DECISIONS].type, &decisions, CODEC_FULL);
    return fwrite(bytes->str, 1, bytes->len, stdout) != bytes->len;
}
