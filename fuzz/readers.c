/* Fuzzes the readers of users' files. The first byte chooses the reader, and the file follows. What comes after a NUL
 * stands for every file that this one names, so no input can have a file of the machine read. */
#include "formats/config/config.h"
#include "formats/fleet/fleet.h"
#include "formats/kubernetes/kubernetes.h"
#include "formats/traces/traces.h"
#include "formats/tree/tree.h"
#include "fuzz/fuzz.h"

#include <sanitizer/allocator_interface.h>
#include <sanitizer/lsan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

/* The two files have fixed descriptors, so that the wrapper needs no state to find them. */
enum { FIRST_FD = 200, NAMED_FD = 201 };
static const char FIRST[] = "/proc/self/fd/200", NAMED[] = "/proc/self/fd/201";

/* The linker sends the readers' calls of text_file_read to the second of these. */
char *read_real(const char *path, size_t max_mebibytes, berth_error *err) __asm__("__real_text_file_read");
char *read_confined(const char *path, size_t max_mebibytes, berth_error *err) __asm__("__wrap_text_file_read");

char *read_confined(const char *path, size_t max_mebibytes, berth_error *err) {
    return read_real(g_str_equal(path, FIRST) ? FIRST : NAMED, max_mebibytes, err);
}

static void put_file(int descriptor, const uint8_t *data, size_t size) {
    int file = memfd_create("fuzz", 0);
    if (file < 0 || write(file, data, size) != (ssize_t)size || dup2(file, descriptor) < 0)
        g_error("cannot make a file in memory");
    close(file);
}

static void read_fleet_config(berth_arena *arena) {
    berth_error err;
    fleet_file file;
    berth_pool_spec pool = {.name = "pool", .cluster = "cluster", .queue = "gpu", .resource = "spot"};
    ec2_entry entry = {0};
    if (!fleet_file_open(&file, FIRST, &err) && !fleet_file_read_resource(&file, arena, &pool, &entry, &err))
        fleet_file_read_overrides(&file, arena, &pool, &err);
    fleet_file_close(&file);
}

static void read_trace(input *in) {
    berth_error err;
    recording recorded;
    trace fitted;
    if (!input_finish(in, &err) && !trace_read(in, FIRST, TRACE_AUTO, &recorded, &err))
        trace_fit(in, &recorded, &(trace_fitting){.time_limits = -1}, &fitted, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size) return 0;
    const uint8_t *end = data + size, *cut = memchr(data + 1, 0, size - 1), *rest = cut ? cut + 1 : end;
    put_file(FIRST_FD, data + 1, (size_t)((cut ? cut : end) - data - 1));
    put_file(NAMED_FD, rest, (size_t)(end - rest));
    const size_t held = __sanitizer_get_current_allocated_bytes();
    input *in = input_new();
    berth_error err;
    if (*data == 'm' && !input_read_manifests(in, FIRST, &err)) input_finish(in, &err);
    if (*data == 'c' && !input_read_config(in, FIRST, &err)) input_finish(in, &err);
    if (*data == 'f') read_fleet_config(in->arena);
    if (*data == 'n' && !input_finish(in, &err)) trace_read_nodes(in, FIRST, &err);
    if (*data == 't') read_trace(in);
    input_free(in);
    /* libconfig's suppressed leaks soon make libFuzzer stop looking for the input behind any other. */
    if (*data != 'c' && __sanitizer_get_current_allocated_bytes() > held && __lsan_do_recoverable_leak_check())
        g_error("this input leaks");
    return 0;
}
