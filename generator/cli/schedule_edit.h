/* Puts schedules into a spec's text, and leaves the rest of it, comments too, as it was. */
#ifndef PTXLOOM_GENERATOR_CLI_SCHEDULE_EDIT_H
#define PTXLOOM_GENERATOR_CLI_SCHEDULE_EDIT_H

#include "generator/cli/cli.h"

typedef struct ScheduleEdit {
    int file, line, column; /* of a schedule that is there: a Source's number, or 0 if none is */
    bool replaces;          /* that schedule; or else it goes above it */
    const char *text;       /* as a flow mapping */
} ScheduleEdit;

typedef VEC(ScheduleEdit) ScheduleEdits;

/* An edit at the schedule, which may be the one that stands for a spec's having none. */
ScheduleEdit edit_at(const Schedule *schedule);

/* Edits at one place keep their order. Schedules that come from an include are copied into the
 * spec, and the include is left alone. Nothing is written unless every variant then compiles. */
ExitStatus write_schedules(Invocation *invocation, const Spec *spec, const ScheduleEdits *edits);

#endif
