/* Where the generator meets the static checks: for `check`, `parity` and `build`. */
#ifndef PTXLOOM_GENERATOR_CLI_FINDINGS_H
#define PTXLOOM_GENERATOR_CLI_FINDINGS_H

#include "generator/cli/cli.h"
#include "verifier/check/check.h"

/* ---- findings.c ---- */

/* PTX that has been read, and where it came from: a file, or else a spec. */
typedef struct ReadModule {
    const PtxModule *module;
    const Source *file;
    const Spec *spec;
} ReadModule;

/* PTX without a `.version` is read as a fragment, and with `forgiving` so is any that would be
 * refused otherwise. False after an error. */
bool read_ptx_file(Invocation *invocation, const char *path, bool forgiving, ReadModule *read);
bool read_plan(Invocation *invocation, Arena *arena, const Spec *spec, const Plan *plan,
               ReadModule *read);

/* The line of a spec that a `.loc` names, or else the spec as a whole. */
Location location_in_spec(const Spec *spec, const char *file, int line, int column);

/* As a diagnostic, which starts with the finding's code. */
void report_finding(Invocation *invocation, const ReadModule *read, const Finding *finding);

/* As one more item of a JSON list. */
void append_finding(Text *json, const ReadModule *read, const Finding *finding);

/* What `build` asks of its own output: the checks of every entry, and of the spec's `parity`. */
ExitStatus verify_compiled(Invocation *invocation, const Spec *spec, const Compiled *compiled);

/* ---- unbatched.c ---- */

/* The spec that a spec's `parity` names; NULL after an error. */
Spec *load_unbatched(Invocation *invocation, Arena *arena, const Spec *spec);

/* The unbatched spec's variant of the same name; NULL after an error, such as params that do not
 * match, and if `unbatched` is. */
const Compiled *compile_unbatched(Invocation *invocation, Arena *arena, const Spec *spec,
                                  Spec *unbatched, const Compiled *batched);

/* Holds a kernel to its spec's `parity`. `dispatch`, unless NULL, gets what was found. */
ExitStatus verify_unbatched(Invocation *invocation, const Spec *spec, const Compiled *batched,
                            ParityReport *dispatch);

/* `one block for each row along grid y` */
const char *dispatch_text(Arena *arena, const ParityReport *report);

#endif
