/* What the commands of the ptxloom program share.
 *
 * A command is a file that defines one Command, and a line in main.c's table. Its options are rows
 * of data, so parsing, complaints and --help are written once. main hands it an Invocation whose
 * command line is already well formed, and afterwards prints the diagnostics that it left. */
#ifndef PTXLOOM_GENERATOR_CLI_CLI_H
#define PTXLOOM_GENERATOR_CLI_CLI_H

#include "generator/host/table.h"
#include "generator/library/pipeline.h"

typedef enum ExitStatus {
    STATUS_SUCCESS = 0,
    STATUS_FAILURE = 1, /* a bad spec, a finding or a failed test */
    STATUS_USAGE = 2    /* a wrong command line */
} ExitStatus;

/* `--name VALUE` and `--name=VALUE` are the same, as are `-I DIR` and `-IDIR`. */
typedef struct Option {
    const char *name;
    const char *value; /* its name in the help, or NULL for a flag */
    const char *help;  /* one line of up to 72 characters */
    bool repeats;
} Option;

extern const Option variant_option, target_option, include_option, set_option, debug_option,
    dump_option;
extern const Option dependent_option, werror_option, for_option, json_option;

/* What every command that reads a spec takes. */
#define SPEC_OPTIONS                                                                  \
    &variant_option, &target_option, &include_option, &set_option, &dependent_option, \
        &debug_option, &dump_option, &werror_option

typedef struct Invocation Invocation;

enum { ANY_NUMBER = 1 << 30 };

typedef struct Command {
    const char *name;
    const char *usage;   /* what follows the name, such as `SPEC... -o DIR` */
    const char *summary; /* one line, for the list of commands */
    const char *details; /* for its own --help, wrapped at 100 columns; or NULL */
    int least_operands, most_operands;
    const Option *const *options; /* ends with NULL */
    ExitStatus (*run)(Invocation *invocation);
} Command;

typedef VEC(const char *) StringList;

typedef struct GivenOption {
    const Option *option;
    const char *value;
} GivenOption;

struct Invocation {
    Arena *arena;
    const Command *command;
    StringList operands;
    VEC(GivenOption) options;
    const Target *target;     /* from --target, or NULL */
    SpecOptions spec_options; /* from -I and --set, with the shipped specs */
    Diagnostics diagnostics;
    StringList inputs; /* the files that were read, which no output may replace */
};

/* ---- options.c ---- */

/* Fills in the invocation from what follows the command's name. */
ExitStatus parse_command_line(Invocation *invocation, int count, char **words);
void print_command_help(const Command *command);

/* NULL if the option was not given, and "" for a flag that was. */
const char *option_value(const Invocation *invocation, const Option *option);

/* Every value given to the option, each split at its commas. */
StringList option_list(const Invocation *invocation, const Option *option);

/* An option's whole number, or 0 if it was not given; false after a usage error. */
bool read_count(Invocation *invocation, const Option *option, int least, int *count);

/* For --json: appends `, "name": "value"`, or null for NULL. */
void append_member(Text *json, const char *name, const char *value);

/* Splits NAME=VALUE; false if either side is missing. */
bool split_setting(Arena *arena, const char *text, Setting *setting);

/* Prints the diagnostics so far, once. */
void flush_diagnostics(Invocation *invocation);

/* Under --werror, fails with an error if there has been a warning. */
ExitStatus check_warnings(Invocation *invocation);

/* These print `ptxloom: error: ...`, and return STATUS_USAGE and STATUS_FAILURE. */
ExitStatus usage_error(Invocation *invocation, const char *format, ...) PRINTF_LIKE(2, 3);
ExitStatus command_error(Invocation *invocation, const char *format, ...) PRINTF_LIKE(2, 3);

/* ---- kernels.c: a spec's way through the generator, as the options ask ---- */

typedef struct LoadedSpec {
    Spec *spec;
    VariantList variants; /* the one that --variant names, or else all */
} LoadedSpec;

ExitStatus load_spec(Invocation *invocation, const char *path, LoadedSpec *loaded);

/* The target of that name, or NULL after a usage error. */
const Target *parse_target(Invocation *invocation, const char *name);

/* Types and compiles a variant, and prints what --dump asks for. With no targets it compiles for
 * the default ones. NULL after a diagnostic. */
const Compiled *compile_variant(Invocation *invocation, Arena *arena, Spec *spec, int variant,
                                const Target *const *wanted, int wanted_count);

/* Reads the value of a dim or a scalar; false after a usage error. */
bool parse_argument(Invocation *invocation, const Param *param, const char *text,
                    ptxloom_argument *argument);

/* The launch that --for describes. */
typedef struct ImaginedLaunch {
    const ptxloom_kernel *table;
    ptxloom_argument *arguments; /* these two by Param.index */
    bool *given;
    ptxloom_choice choice;
    const char **passed_over; /* see ptxloom_choose_plan */
} ImaginedLaunch;

/* Finds the plan that the target's device would take for --for's values and aligned pointers. */
ExitStatus imagine_launch(Invocation *invocation, const Compiled *compiled, const Target *target,
                          ImaginedLaunch *launch);

/* ---- files.c ---- */

/* The folder of the shipped specs, found from the program's own place; or NULL. */
const char *shipped_specs_folder(Arena *arena);

/* NULL, with errno set, if it cannot be read. A NUL follows the bytes. */
char *read_whole_file(Arena *arena, const char *path, size_t *length);

typedef struct OutputFile {
    const char *path, *bytes;
    size_t length;
    /* Whether a file that starts with these bytes, which a NUL follows, is one of this kind that
     * ptxloom generated. With NULL, no file that is already there is. */
    bool (*is_generated)(const char *start, size_t length);
    bool keep_if_unchanged; /* so that what depends on it is not rebuilt */
} OutputFile;

/* Writes nothing if one would replace an input, or a file that ptxloom did not generate. Otherwise
 * it makes their folders and writes them all under temporary names, then renames each into place.
 * So a failed or killed run leaves no file half-written. */
ExitStatus write_outputs(Invocation *invocation, const OutputFile *files, int count);

/* ---- assemble.c ---- */

/* The cubin that the program `ptxas` makes of a module, or NULL after an error. */
const char *assemble(Invocation *invocation, const char *ptxas, const char *ptx,
                     const Target *target, size_t *length);

/* False if that ptxas is older than the target. */
bool assembler_knows(Invocation *invocation, const char *ptxas, const Target *target);

/* What `ptxas -v` says of a module; NULL if there is no ptxas on PATH, or after an error. */
const char *assembler_log(Invocation *invocation, const char *ptx, const Target *target);

#endif
