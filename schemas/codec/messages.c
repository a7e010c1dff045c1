/* What a plugin can do with any message. */
#include "schemas/codec/codec.h"

#include <berth/model.h>

void *berth_copy(berth_arena *arena, berth_topic topic, const void *message) {
    return codec_copy(arena, codec_topics[topic].type, message);
}

bool berth_same_round(const berth_stamp *a, const berth_stamp *b) {
    return a->epoch == b->epoch && a->round == b->round && a->try_ == b->try_;
}
