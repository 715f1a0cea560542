/* The ptxloom program: finds the command, and does what comes before and after every one. */
#include "generator/cli/cli.h"

#include "base/system.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* X(name) for each `const Command name_command`, in the order of the help. */
#define COMMANDS(X) \
    X(build)        \
    X(ptx)          \
    X(run)          \
    X(test)         \
    X(explain)      \
    X(check)        \
    X(parity)       \
    X(bench)        \
    X(tune)         \
    /* the end */

#define X(name) extern const Command name##_command;
COMMANDS(X)
#undef X

static const Command *const commands[] = {
#define X(name) &name##_command,
    COMMANDS(X)
#undef X
};

static void print_help(FILE *to) {
    fputs("usage: ptxloom COMMAND [OPTION...] [OPERAND...]\n\n"
          "Compiles YAML kernel specs to PTX, with typed C launchers.\n\ncommands:\n",
          to);
    for (int i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`ptxloom COMMAND --help` describes one, and `ptxloom --version` gives the version.\n"
          "The exit status is 0 for success, 1 for a bad spec, a finding or a failed test,\n"
          "and 2 for a wrong command line.\n",
          to);
}

static const Command *find_command(const char *name) {
    for (int i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    }
    return NULL;
}

static bool has_word(int count, char **words, const char *word) {
    for (int i = 0; i < count && strcmp(words[i], "--") != 0; i++) {
        if (strcmp(words[i], word) == 0)
            return true;
    }
    return false;
}

static ExitStatus dispatch(Invocation *invocation, int count, char **words) {
    if (count == 0) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    if (has_word(count, words, "--version")) {
        puts("ptxloom " PTXLOOM_VERSION);
        return STATUS_SUCCESS;
    }
    bool help_first = strcmp(words[0], "help") == 0;
    bool help = help_first || has_word(count, words, "--help") || has_word(count, words, "-h");
    const char *name = help_first && count > 1 ? words[1] : words[0];
    const Command *command = invocation->command = find_command(name);
    if (command && help)
        print_command_help(command);
    else if (help && (name[0] == '-' || strcmp(name, "help") == 0))
        print_help(stdout);
    else if (!command)
        return usage_error(invocation, "there is no command `%s`", name);
    if (help)
        return STATUS_SUCCESS;
    ExitStatus status = parse_command_line(invocation, count - 1, words + 1);
    return status ? status : command->run(invocation);
}

typedef struct Process {
    int count;
    char **words;
    ExitStatus status;
} Process;

static void run_program(void *context) {
    Process *process = context;
    Arena arena = {0};
    Invocation invocation = {.arena = &arena, .diagnostics.text.arena = &arena};
    ExitStatus status = dispatch(&invocation, process->count - 1, process->words + 1);
    status = status ? status : check_warnings(&invocation);
    flush_diagnostics(&invocation);
    if (fflush(stdout) != 0 || ferror(stdout))
        status = command_error(&invocation, "cannot write the output: %s", strerror(errno));
    arena_release(&arena);
    process->status = status;
}

int main(int count, char **words) {
    system_use_binary_output();
    const char *driver = getenv("PTXLOOM_DRIVER");
    if (!driver || !*driver)
        system_set_environment("PTXLOOM_DRIVER", "auto", true);
    Process process = {count, words, STATUS_FAILURE};
    if (!arena_run(0, run_program, &process))
        fputs("ptxloom: error: out of memory; free some, or use smaller tiles or tensors\n",
              stderr);
    return (int)process.status;
}
