#ifndef PTXLOOM_GENERATOR_FRONTEND_HABITS_H
#define PTXLOOM_GENERATOR_FRONTEND_HABITS_H

#include "generator/frontend/job.h"

/* Where a word stood. A reduction counts as a call. */
typedef enum Habit { HABIT_NAME = 1, HABIT_CALL = 2, HABIT_STATEMENT = 4, HABIT_KEY = 8 } Habit;

/* Adds a hint to the last message if the word is a habit from another language, such as `float32`.
 */
bool habit_hint(Job *job, Habit place, const char *word);

#endif
