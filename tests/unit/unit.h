/* Unit tests with cmocka. UNIT_TEST(name) { ... } defines a test and enters it in its folder's program. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <berth/values.h>
#include <cmocka.h>
#include <glib.h>

/* Lasts for one test. */
extern berth_arena *unit_arena;

void unit_enter(const char *name, CMUnitTestFunction test);
/* From `least` to `most`. Every test starts from the same seed. */
int64_t unit_roll(int32_t least, int32_t most);

#define UNIT_TEST(name)                                                                                                \
    static void name(void **unused);                                                                                   \
    __attribute__((constructor)) static void enter_##name(void) { unit_enter(#name, name); }                           \
    static void name(G_GNUC_UNUSED void **unused)
