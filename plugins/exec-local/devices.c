/* Cgroup v2 has no file for devices: a BPF program is asked at each open, and returns whether to allow it. */
#include "devices.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* The minor numbers from 254 on are nvidia-modeset and nvidiactl, which belong to no one GPU. */
enum { NVIDIA_MAJOR = 195, NVIDIA_SHARED_MINORS = 254 };
/* The registers that hold the question. */
enum { TYPE = BPF_REG_2, MAJOR = BPF_REG_3, MINOR = BPF_REG_4 };

#define ADD(code_so_far, ...) g_array_append_vals(code_so_far, &(struct bpf_insn){__VA_ARGS__}, 1)

static void load(GArray *code, uint8_t target, int16_t offset) {
    ADD(code, BPF_LDX | BPF_MEM | BPF_W, target, BPF_REG_1, offset, 0);
}

static void skip_if(GArray *code, uint8_t source, uint8_t test, uint32_t value, int16_t instructions) {
    ADD(code, BPF_JMP | test | BPF_K, source, 0, instructions, (int32_t)value);
}

/* Two instructions. */
static void answer(GArray *code, bool allow) {
    ADD(code, BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, allow);
    ADD(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void allow_unless(GArray *code, uint8_t source, uint8_t test, uint32_t value) {
    skip_if(code, source, test, value, 2);
    answer(code, true);
}

/* Returns the program's descriptor, or -1. */
static int load_program(const uint32_t *minors, size_t count, bool amd) {
    g_autoptr(GArray) code = g_array_new(FALSE, FALSE, sizeof(struct bpf_insn));
    load(code, TYPE, offsetof(struct bpf_cgroup_dev_ctx, access_type));
    load(code, MAJOR, offsetof(struct bpf_cgroup_dev_ctx, major));
    load(code, MINOR, offsetof(struct bpf_cgroup_dev_ctx, minor));
    allow_unless(code, TYPE, BPF_JSET, BPF_DEVCG_DEV_CHAR);
    struct stat kfd; /* the one device through which all of AMD's GPUs compute */
    if (!amd && stat("/dev/kfd", &kfd) == 0 && S_ISCHR(kfd.st_mode)) {
        skip_if(code, MAJOR, BPF_JNE, major(kfd.st_rdev), 3);
        skip_if(code, MINOR, BPF_JNE, minor(kfd.st_rdev), 2);
        answer(code, false);
    }
    allow_unless(code, MAJOR, BPF_JEQ, NVIDIA_MAJOR);
    for (size_t i = 0; i < count; i++)
        if (minors[i] < NVIDIA_SHARED_MINORS) allow_unless(code, MINOR, BPF_JNE, minors[i]);
    allow_unless(code, MINOR, BPF_JLT, NVIDIA_SHARED_MINORS);
    answer(code, false);

    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    request.insns = (uintptr_t)code->data;
    request.insn_cnt = code->len;
    request.license = (uintptr_t) "";
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);
}

bool devices_restrict(const char *cgroup, const uint32_t *minors, size_t count, bool amd) {
    const int program = load_program(minors, count, amd);
    if (program < 0) return false;
    const int directory = open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.target_fd = (uint32_t)directory;
    request.attach_bpf_fd = (uint32_t)program;
    request.attach_type = BPF_CGROUP_DEVICE;
    request.attach_flags = BPF_F_ALLOW_MULTI;
    const bool attached = directory >= 0 && syscall(SYS_bpf, BPF_PROG_ATTACH, &request, sizeof request) == 0;
    const int cause = errno;
    if (directory >= 0) close(directory);
    close(program);
    errno = cause;
    return attached;
}

bool devices_can_restrict(void) {
    const int program = load_program(NULL, 0, false);
    return program >= 0 && close(program) == 0;
}
