/* Removes the copies of an attempt's scripts. It is a header because the plugin and the shim are linked apart. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The directory lies in /tmp, so once it is gone anybody may put something else under its name. */
static inline void scripts_remove(const char *path) {
    const int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) return;
    struct stat found;
    DIR *directory = fstat(fd, &found) == 0 && found.st_uid == geteuid() ? fdopendir(fd) : NULL;
    if (!directory) {
        close(fd);
        return;
    }
    for (const struct dirent *each; (each = readdir(directory));) unlinkat(fd, each->d_name, 0);
    closedir(directory);
    rmdir(path);
}
