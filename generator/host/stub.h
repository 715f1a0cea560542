/* A launch table as the straight-line C that <ptxloom/shortcut.h> describes. */
#ifndef PTXLOOM_GENERATOR_HOST_STUB_H
#define PTXLOOM_GENERATOR_HOST_STUB_H

#include "base/map.h"
#include "base/text.h"

#include <ptxloom/table.h>

/* A table beyond the runtime's room, or so long that a C compiler would labour, has none. */
bool has_launch_stub(const ptxloom_kernel *table);

/* Defines the ptxloom_shortcut `STEM_stub`. `written` holds the file's stubs so far, since variants
 * that differ only in their code have the same one. */
void write_launch_stub(Text *text, const char *stem, const ptxloom_kernel *table, Map *written);

#endif
