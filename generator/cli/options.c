/* The command line. Options and operands come in any order, and `--` ends the options. */
#include "generator/cli/cli.h"

#include <stdio.h>
#include <stdlib.h>

const Option variant_option = {"--variant", "V", .help = "only this variant of the spec"};
const Option target_option = {"--target", "T", .help = "the device, such as sm_80 or sm_90a"};
const Option include_option = {"-I", "DIR", "look for included files here too", .repeats = true};
const Option set_option = {"--set", "NAME=VALUE",
                           "replace a define, or a tile size in every schedule", .repeats = true};
const Option dump_option = {"--dump", "PASS",
                            .help = "print the IR after a pass, or `all`, to standard error"};
const Option dependent_option = {
    "--dependent-launch", .help = "let launches overlap the kernel before them, from sm_90 on"};
const Option debug_option = {"--debug", .help = "keep the spec's `assert` and `print`"};
const Option werror_option = {"--werror", .help = "treat warnings as errors"};
const Option for_option = {"--for", "M=4096,...", "a launch with these dims and aligned pointers",
                           .repeats = true};
const Option json_option = {"--json", .help = "print the report as JSON"};

void flush_diagnostics(Invocation *invocation) {
    Text *text = &invocation->diagnostics.text;
    fflush(stdout);
    fputs(text_string(text), stderr);
    *text = (Text){.arena = text->arena};
}

static PRINTF_LIKE(2, 0) void print_error(Invocation *invocation, const char *format,
                                          va_list arguments) {
    flush_diagnostics(invocation);
    fputs("ptxloom: error: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

ExitStatus command_error(Invocation *invocation, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_error(invocation, format, arguments);
    va_end(arguments);
    return STATUS_FAILURE;
}

ExitStatus check_warnings(Invocation *invocation) {
    int count = invocation->diagnostics.warnings;
    if (!count || !option_value(invocation, &werror_option))
        return STATUS_SUCCESS;
    invocation->diagnostics.warnings = 0;
    invocation->diagnostics.errors += count;
    return command_error(invocation, "--werror makes %s",
                         count == 1 ? "that warning an error" : "those warnings errors");
}

ExitStatus usage_error(Invocation *invocation, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_error(invocation, format, arguments);
    va_end(arguments);
    const Command *command = invocation->command;
    if (command)
        fprintf(stderr, "usage: ptxloom %s %s\n`ptxloom %s --help` says more.\n", command->name,
                command->usage, command->name);
    else
        fputs("`ptxloom --help` lists the commands.\n", stderr);
    return STATUS_USAGE;
}

void print_command_help(const Command *command) {
    printf("usage: ptxloom %s %s\n\n%s\n\noptions:\n", command->name, command->usage,
           command->details ? command->details : command->summary);
    for (const Option *const *option = command->options; *option; option++) {
        int width = printf("  %s %s", (*option)->name, (*option)->value ? (*option)->value : "");
        printf("%*s%s\n", width < 24 ? 24 - width : 1, "", (*option)->help);
    }
}

const char *option_value(const Invocation *invocation, const Option *option) {
    FOR_EACH (const GivenOption, given, invocation->options) {
        if (given->option == option)
            return given->value;
    }
    return NULL;
}

StringList option_list(const Invocation *invocation, const Option *option) {
    Arena *arena = invocation->arena;
    StringList list = {0};
    FOR_EACH (const GivenOption, given, invocation->options) {
        for (const char *at = given->value; at && given->option == option;) {
            size_t length = strcspn(at, ",");
            VEC_PUSH(arena, &list, string_slice(arena, at, length));
            at = at[length] ? at + length + 1 : NULL;
        }
    }
    return list;
}

bool read_count(Invocation *invocation, const Option *option, int least, int *count) {
    const char *text = option_value(invocation, option);
    char *end = NULL;
    long value = text ? strtol(text, &end, 10) : 0;
    *count = (int)value;
    if (!text || (end != text && !*end && value >= least && value <= INT32_MAX))
        return true;
    usage_error(invocation, "%s takes a whole number from %d, not `%s`", option->name, least, text);
    return false;
}

void append_member(Text *json, const char *name, const char *value) {
    text_printf(json, ", \"%s\": ", name);
    if (value)
        text_append_json(json, value);
    else
        text_append(json, "null");
}

bool split_setting(Arena *arena, const char *text, Setting *setting) {
    const char *equals = strchr(text, '=');
    if (!equals || equals == text || !equals[1])
        return false;
    *setting = (Setting){string_slice(arena, text, (size_t)(equals - text)), equals + 1};
    return true;
}

/* The option that a word starts with; `*attached` gets a value that the same word holds. */
static const Option *match_option(const Command *command, const char *word, const char **attached) {
    for (const Option *const *option = command->options; *option; option++) {
        size_t length = strlen((*option)->name);
        if (strncmp(word, (*option)->name, length) != 0)
            continue;
        const char *rest = word + length;
        bool is_short = length == 2;
        if (*rest && !is_short && *rest != '=')
            continue;
        *attached = *rest ? rest + !is_short : NULL;
        return *option;
    }
    return NULL;
}

static ExitStatus accept_option(Invocation *invocation, const Option *option, const char *value) {
    Arena *arena = invocation->arena;
    if (!option->value && value)
        return usage_error(invocation, "%s takes no value", option->name);
    if (option->value && (!value || !*value))
        return usage_error(invocation, "%s needs a value: %s %s", option->name, option->name,
                           option->value);
    if (option->value && !option->repeats && option_value(invocation, option))
        return usage_error(invocation, "%s is given twice", option->name);
    value = value ? value : "";
    VEC_PUSH(arena, &invocation->options, (GivenOption){option, value});

    if (option == &target_option) {
        invocation->target = parse_target(invocation, value);
        return invocation->target ? STATUS_SUCCESS : STATUS_USAGE;
    }
    invocation->spec_options.debug |= option == &debug_option;
    if (option == &include_option)
        VEC_PUSH(arena, &invocation->spec_options.include_folders, value);
    if (option == &set_option) {
        Setting setting;
        if (!split_setting(arena, value, &setting))
            return usage_error(invocation, "--set takes NAME=VALUE, not `%s`", value);
        VEC_PUSH(arena, &invocation->spec_options.settings, setting);
    }
    return STATUS_SUCCESS;
}

ExitStatus parse_command_line(Invocation *invocation, int count, char **words) {
    const Command *command = invocation->command;
    bool only_operands = false;
    for (int i = 0; i < count; i++) {
        const char *word = words[i], *value = NULL;
        if (only_operands || word[0] != '-' || !word[1]) {
            VEC_PUSH(invocation->arena, &invocation->operands, word);
            continue;
        }
        only_operands = strcmp(word, "--") == 0;
        if (only_operands)
            continue;
        const Option *option = match_option(command, word, &value);
        if (!option)
            return usage_error(invocation, "`%s` has no option %s", command->name, word);
        if (option->value && !value && i + 1 < count)
            value = words[++i];
        ExitStatus status = accept_option(invocation, option, value);
        if (status)
            return status;
    }
    if (invocation->operands.count < command->least_operands)
        return usage_error(invocation, "`%s` needs more operands", command->name);
    if (invocation->operands.count > command->most_operands)
        return usage_error(invocation, "`%s` is one operand too many",
                           invocation->operands.items[command->most_operands]);
    invocation->spec_options.shipped_folder = shipped_specs_folder(invocation->arena);
    return STATUS_SUCCESS;
}
