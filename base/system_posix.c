#include "base/system.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

void system_set_environment(const char *name, const char *value, bool replace) {
    setenv(name, value, replace);
}

int system_processors(void) {
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

void system_use_binary_output(void) {
}

SavedLocale *system_use_c_locale(void) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? (SavedLocale *)uselocale(plain) : NULL;
}

void system_restore_locale(SavedLocale *saved) {
    if (saved)
        freelocale(uselocale((locale_t)saved));
}

/* ---- Memory ---- */

static void *map_at(void *at, size_t bytes) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
    void *pages = mmap(at, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void *system_map(size_t bytes) {
    return map_at(NULL, bytes);
}

void system_unmap(void *pages, size_t bytes) {
    munmap(pages, bytes);
}

void system_clear(void *start, size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), head = (0 - (uintptr_t)start) % page;
    size_t whole = bytes > 256 * page ? (bytes - head) / page * page : 0;
    if (!whole || !map_at((char *)start + head, whole))
        head = whole = 0;
    memset(start, 0, head);
    memset((char *)start + head + whole, 0, bytes - head - whole);
}

/* ---- Files ---- */

bool file_identify(const char *path, FileIdentity *identity) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *identity = (FileIdentity){(uint64_t)status.st_dev, (uint64_t)status.st_ino};
    return true;
}

const char *system_real_path(Arena *arena, const char *path) {
    char real[PATH_MAX];
    return realpath(path, real) ? string_copy(arena, real) : NULL;
}

const char *system_program_path(Arena *arena) {
    return system_real_path(arena, "/proc/self/exe");
}

bool system_make_folder(const char *path) {
    return mkdir(path, 0777) == 0;
}

const char *system_make_temporary_folder(Arena *arena) {
    const char *root = getenv("TMPDIR");
    return mkdtemp(string_format(arena, "%s/ptxloom-XXXXXX", root && *root ? root : "/tmp"));
}

bool system_replace_file(const char *from, const char *to) {
    return rename(from, to) == 0;
}

void system_without_signals(void (*work)(void *), void *context) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    work(context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

int system_run(Arena *arena, const char *const *words, const char *log) {
    (void)arena;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (log)
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600);
    pid_t child;
    int status, error = posix_spawnp(&child, words[0], &actions, NULL, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = error;
    if (error || waitpid(child, &status, 0) != child)
        return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
