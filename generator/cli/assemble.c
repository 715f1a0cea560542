/* Runs ptxas, in a temporary folder. */
#include "generator/cli/cli.h"

#include "base/system.h"

#include <errno.h>
#include <unistd.h>

/* What a run of ptxas is for. The last two keep what it says, and need no ptxas to be there. */
typedef enum Purpose { FOR_CUBIN, FOR_LOG, FOR_VERDICT } Purpose;

static ExitStatus run_ptxas(Invocation *invocation, const char *const *words, const char *log,
                            Purpose purpose) {
    int status = system_run(invocation->arena, words, log), error = status < 0 ? errno : 0;
    if ((error == ENOENT && log) || (status && purpose == FOR_VERDICT))
        return STATUS_FAILURE;
    if (status < 0)
        return command_error(invocation,
                             "cannot run %s: %s. Machine code needs the CUDA toolkit's ptxas: put "
                             "it on PATH, or name it with --ptxas",
                             words[0], strerror(error));
    if (status)
        return command_error(invocation, "%s %s failed", words[0], words[1]);
    return STATUS_SUCCESS;
}

static const char *assemble_for(Invocation *invocation, const char *ptxas, const char *ptx,
                                const Target *target, Purpose purpose, size_t *length) {
    bool wants_log = purpose != FOR_CUBIN;
    Arena *arena = invocation->arena;
    const char *folder = system_make_temporary_folder(arena);
    if (!folder) {
        command_error(invocation, "cannot make a temporary folder: %s", strerror(errno));
        return NULL;
    }
    OutputFile input = {string_format(arena, "%s/kernel.ptx", folder), ptx, .length = strlen(ptx)};
    const char *output = string_format(arena, "%s/kernel.cubin", folder), *result = NULL;
    const char *architecture = string_format(arena, "-arch=%s", target->name);
    const char *const words[] = {
        ptxas, architecture, input.path, "-o", output, wants_log ? "-v" : NULL, NULL};
    const char *log = wants_log ? string_format(arena, "%s/log", folder) : NULL;
    if (!write_outputs(invocation, &input, 1) && !run_ptxas(invocation, words, log, purpose)) {
        result = read_whole_file(arena, log ? log : output, length);
        if (!result)
            command_error(invocation, "%s wrote no machine code: %s", ptxas, strerror(errno));
    }
    unlink(input.path);
    unlink(output);
    if (log)
        unlink(log);
    rmdir(folder);
    return result;
}

const char *assemble(Invocation *invocation, const char *ptxas, const char *ptx,
                     const Target *target, size_t *length) {
    return assemble_for(invocation, ptxas, ptx, target, FOR_CUBIN, length);
}

const char *assembler_log(Invocation *invocation, const char *ptx, const Target *target) {
    size_t length;
    return assemble_for(invocation, "ptxas", ptx, target, FOR_LOG, &length);
}

bool assembler_knows(Invocation *invocation, const char *ptxas, const Target *target) {
    const char *empty =
        string_format(invocation->arena, ".version %d.%d\n.target %s\n.address_size 64\n",
                      target->ptx_version / 10, target->ptx_version % 10, target->name);
    size_t length;
    return assemble_for(invocation, ptxas, empty, target, FOR_VERDICT, &length) != NULL;
}
