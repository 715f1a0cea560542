#include "base/system.h"

#ifdef _WIN32
#include "base/file.h"
#include "base/text.h"

#include <direct.h>
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <locale.h>
#include <process.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <windows.h>

void system_set_environment(const char *name, const char *value, bool replace) {
    if (replace || !getenv(name))
        _putenv_s(name, value);
}

int system_processors(void) {
    SYSTEM_INFO info;
    GetSystemInfo(&info);
    return (int)info.dwNumberOfProcessors;
}

void system_use_binary_output(void) {
    _setmode(_fileno(stdout), _O_BINARY);
}

struct SavedLocale {
    int scope;
    char name[];
};

/* The old msvcrt.dll has no locale for each thread, so there the whole program's changes, if it is
 * not C already. */
SavedLocale *system_use_c_locale(void) {
    const char *name = setlocale(LC_NUMERIC, NULL);
    SavedLocale *saved = malloc(sizeof *saved + strlen(name) + 1);
    if (!saved)
        return NULL;
    memcpy(saved->name, name, strlen(name) + 1);
    if (strcmp(saved->name, "C") != 0) {
        saved->scope = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
        setlocale(LC_NUMERIC, "C");
    }
    return saved;
}

void system_restore_locale(SavedLocale *saved) {
    if (saved && strcmp(saved->name, "C") != 0) {
        setlocale(LC_NUMERIC, saved->name);
        _configthreadlocale(saved->scope);
    }
    free(saved);
}

/* ---- Memory ---- */

void *system_map(size_t bytes) {
    return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void system_unmap(void *pages, size_t bytes) {
    (void)bytes;
    VirtualFree(pages, 0, MEM_RELEASE);
}

/* Pages that were given up might not be had again. */
void system_clear(void *start, size_t bytes) {
    memset(start, 0, bytes);
}

/* ---- Files ---- */

static bool fail_with_last_error(void) {
    DWORD error = GetLastError();
    errno = error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND ? ENOENT : EACCES;
    return false;
}

/* stat gives every file the number 0. */
bool file_identify(const char *path, FileIdentity *identity) {
    DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    HANDLE file = CreateFileA(path, 0, sharing, NULL, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    BY_HANDLE_FILE_INFORMATION info;
    bool found = GetFileType(file) == FILE_TYPE_DISK && GetFileInformationByHandle(file, &info) &&
                 !(info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY);
    CloseHandle(file);
    if (found)
        *identity = (FileIdentity){info.dwVolumeSerialNumber,
                                   (uint64_t)info.nFileIndexHigh << 32 | info.nFileIndexLow};
    return found;
}

const char *system_real_path(Arena *arena, const char *path) {
    char full[MAX_PATH];
    return _fullpath(full, path, sizeof full) && _access(full, 0) == 0 ? string_copy(arena, full)
                                                                       : NULL;
}

const char *system_program_path(Arena *arena) {
    char path[MAX_PATH];
    DWORD length = GetModuleFileNameA(NULL, path, sizeof path);
    return length && length < sizeof path ? string_copy(arena, path) : NULL;
}

bool system_make_folder(const char *path) {
    return _mkdir(path) == 0;
}

const char *system_make_temporary_folder(Arena *arena) {
    char root[MAX_PATH + 1] = "";
    GetTempPathA(sizeof root, root);
    for (int attempt = 0;; attempt++) {
        const char *path = string_format(arena, "%sptxloom-%d-%d", root, _getpid(), attempt);
        if (system_make_folder(path))
            return path;
        if (errno != EEXIST)
            return NULL;
    }
}

bool system_replace_file(const char *from, const char *to) {
    return MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING) || fail_with_last_error();
}

static volatile sig_atomic_t interrupted;

static void note_interrupt(int number) {
    interrupted = 1;
    signal(number, note_interrupt);
}

void system_without_signals(void (*work)(void *), void *context) {
    void (*before)(int) = signal(SIGINT, note_interrupt);
    work(context);
    signal(SIGINT, before);
    if (interrupted)
        raise(SIGINT);
}

/* _spawnvp joins the words with spaces. No path holds a quote, and ours do not end in a backslash.
 */
int system_run(Arena *arena, const char *const *words, const char *log) {
    PathList quoted = {0};
    for (const char *const *word = words; *word; word++)
        VEC_PUSH(arena, &quoted, string_format(arena, "\"%s\"", *word));
    VEC_PUSH(arena, &quoted, NULL);
    int file = log ? _open(log, _O_WRONLY | _O_CREAT, _S_IREAD | _S_IWRITE) : -1;
    if (log && file < 0)
        return -1;
    int own = log ? _dup(2) : -1;
    if (log)
        _dup2(file, 2);
    int status = (int)_spawnvp(_P_WAIT, words[0], (void *)quoted.items), error = errno;
    if (log) {
        _dup2(own, 2);
        _close(own);
        _close(file);
    }
    errno = error;
    return status < -1 ? 255 : status;
}
#endif
