/* Each menu is the few items that together came nearest the best of about 25, by the timing model,
 * over the measured GEMM shapes. Their times were fitted to the model's too. Where items came out
 * alike, the one that asks less of the L2 is preferred, as the model may well overrate that.
 * The test program.choices holds the two to each other.
 *
 * A launch that cannot run an item takes the best of the later ones. So those that need the most
 * come first: an even number of tiles, or more shared memory than every device has. */
#include "generator/program/menus.h"

#include "base/arena.h"

/* clang-format off */
static const MenuItem blackwell[] = {
    /* tile        warps stages resident                       hides   iteration  row  tile  latency  fixed */
    {128, 256, 128,  8,  6,  1, ALONG_ROWS,    UNSPLIT,    true,    333,  0,   70,   0, 2750},
    {128, 256, 128,  8,  4,  1, ALONG_COLUMNS, UNSPLIT,    true,    338,  0,   70,   0, 2750},
    {128, 256, 128,  8,  4,  1, UNPAIRED,      SPLIT_TAIL, true,    378,  0, 1430,   0, 3100},
    { 32, 128, 256,  4,  5,  1, UNPAIRED,      SPLIT_ALL,  true,    223,  0,  820,  16, 4000},
    { 32, 128, 256,  4,  5,  1, UNPAIRED,      UNSPLIT,    true,    200,  3,  530,   0, 2400},
    { 64, 128, 128,  4,  8,  1, UNPAIRED,      UNSPLIT,    true,    119,  1,  860,   0, 2050},
    {128, 128, 128,  4,  6,  1, UNPAIRED,      UNSPLIT,    true,    215,  0,  530,   0, 1650},
};

static const MenuItem hopper[] = {
    {128, 256, 128,  8,  4,  1, ALONG_ROWS,    UNSPLIT,    false,   595,  0, 1400,   0, 1500},
    {128, 256, 128,  8,  4,  1, ALONG_COLUMNS, UNSPLIT,    false,   616,  0, 1400,   0, 1500},
    {128, 128, 128,  4,  5,  1, ALONG_COLUMNS, UNSPLIT,    true,    365,  0,  210,   0, 2100},
    {128, 256, 128,  8,  4,  1, UNPAIRED,      SPLIT_TAIL, false,   672,  0, 1630,   0, 4000},
    { 64,  64, 256,  4,  6,  1, UNPAIRED,      SPLIT_ALL,  true,    226, 42,  240,  53, 3900},
    { 32,  64, 256,  4,  8,  1, UNPAIRED,      UNSPLIT,    true,    148, 63,  500,   0, 2400},
    { 64, 128, 128,  4,  8,  1, UNPAIRED,      UNSPLIT,    true,    158, 16, 1290,   0, 2200},
    {128, 128, 128,  4,  5,  1, UNPAIRED,      UNSPLIT,    true,    408,  0,  270,   0, 1550},
};

/* For mma.sync, with an A100's times. */
static const MenuItem warps[] = {
    {128, 256, 128,  8,  3,  1, UNPAIRED,      UNSPLIT,    false,  1802,  0, 4810,   5, 2200},
    {128, 256, 128,  8,  3,  1, UNPAIRED,      SPLIT_TAIL, false,  1815,  0, 5810, 129, 6450},
    {128, 128,  64,  4,  4,  1, UNPAIRED,      SPLIT_TAIL, false,   486,  0,  800, 110, 9000},
    { 64, 128, 128,  4,  3,  1, UNPAIRED,      SPLIT_TAIL, false,   556,  0,  350,  92, 8100},
    { 64, 128, 128,  4,  3,  2, UNPAIRED,      SPLIT_ALL,  false,   553,  0,  900,  43, 6700},
    { 16,  32, 512,  4,  3,  2, UNPAIRED,      UNSPLIT,    false,   517,  0,  930,  20, 3900},
    { 64, 128, 128,  4,  3,  2, UNPAIRED,      UNSPLIT,    false,   528,  0,  580, 104, 4400},
    {128, 128,  64,  4,  4,  2, UNPAIRED,      UNSPLIT,    false,   473,  0,  740,  96, 4300},
};

/* No times of such kernels were at hand, so these follow from an A100's rate of f32 multiply-adds. */
static const MenuItem ordinary[] = {
    { 64,  64, 128,  4,  3,  2, UNPAIRED,      SPLIT_ALL,  false,  1900,  0, 1000, 300, 7000},
    { 16,  64, 256,  4,  3,  2, UNPAIRED,      UNSPLIT,    false,  1200,  0, 1000, 300, 4000},
    {128, 128,  64,  8,  3,  1, UNPAIRED,      UNSPLIT,    false,  3300,  0, 2500, 100, 4000},
    { 64,  64, 128,  4,  3,  2, UNPAIRED,      UNSPLIT,    false,  1900,  0, 1000, 300, 4000},
};

const Menu menus[] = {
    {"sm_100f", true,  false, 200, 6000, 7000, blackwell, COUNT_OF(blackwell)},
    {"sm_90a",  true,  true,  200, 2800, 4500, hopper,    COUNT_OF(hopper)},
    {NULL,      true,  true,  160, 1550, 3500, warps,     COUNT_OF(warps)},
    {NULL,      false, false,  96, 1550, 3500, ordinary,  COUNT_OF(ordinary)},
};
/* clang-format on */

const int menu_count = COUNT_OF(menus);
