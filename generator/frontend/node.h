/* A YAML file as maps, lists and untyped text, each with its source location. */
#ifndef PTXLOOM_GENERATOR_FRONTEND_NODE_H
#define PTXLOOM_GENERATOR_FRONTEND_NODE_H

#include "base/vec.h"
#include "generator/frontend/source.h"

typedef enum NodeKind { NODE_BAD, NODE_TEXT, NODE_LIST, NODE_MAP } NodeKind;

typedef struct Node Node;

typedef struct Pair {
    const Node *key, *value; /* the key is text */
} Pair;

struct Node {
    NodeKind kind;
    char quote; /* how text was written: `'`, `"`, `|` for either block style, or 0 */
    Location location;
    const char *start; /* in the source */
    union {
        const char *text; /* never empty */
        VEC(const Node *) items;
        VEC(Pair) pairs; /* no key is repeated */
    };
};

/* The file's one document. Never NULL, but it or its parts may be bad. */
const Node *node_read(Job *job, const Source *source, const Location *included_at);

/* Whether a node is of a kind. If not, says what `what` (such as "`params`") must be. */
bool node_expect(Job *job, const Node *node, NodeKind kind, const char *what);

/* The pair with that key in a map, or NULL. */
const Pair *node_find(const Node *map, const char *key);

/* Whether all of a map's keys are among some, which end with NULL. Reports the others. */
bool node_check_keys(Job *job, const Node *map, const char *const *keys, const char *what);

#endif
