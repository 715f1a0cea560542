/* The files that a compilation sees: the shipped specs, which are built in, and the disk if it is
 * allowed. Each look at the disk is noted, even in vain, since a file that appears later may hide
 * the one that was included. A cached kernel is good while every look would find the same. */
#ifndef PTXLOOM_GENERATOR_LIBRARY_FILES_H
#define PTXLOOM_GENERATOR_LIBRARY_FILES_H

#include "base/file.h"

#define SHIPPED_FOLDER "<shipped>"

typedef struct ShippedFile {
    const char *path; /* below SHIPPED_FOLDER */
    const unsigned char *bytes;
    size_t length;
} ShippedFile;

/* In order of their paths, and then one of zeroes. EmbedSpecs.cmake writes it. */
extern const ShippedFile shipped_files[];

typedef struct Lookup {
    const char *path;
    bool found;
    FileIdentity identity;
    const char *bytes; /* NULL unless it was read, and then only these count */
    size_t length;
} Lookup;

typedef struct Files {
    Arena *arena; /* for the lookups */
    bool disk_allowed;
    VEC(Lookup) lookups;
} Files;

FileSystem file_system_of(Files *files);

bool files_are_unchanged(Arena *arena, const Files *files);

#endif
