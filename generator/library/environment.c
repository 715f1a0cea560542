#include "generator/library/environment.h"

#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
static bool use_c_locale(Environment *saved) {
    saved->locale = _strdup(setlocale(LC_NUMERIC, NULL));
    if (!saved->locale)
        return false;
    saved->locale_scope = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
    setlocale(LC_NUMERIC, "C");
    return true;
}

static void restore_locale(Environment *saved) {
    setlocale(LC_NUMERIC, saved->locale);
    _configthreadlocale(saved->locale_scope);
    free(saved->locale);
}
#else
static bool use_c_locale(Environment *saved) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (plain)
        saved->locale = uselocale(plain);
    return plain;
}

static void restore_locale(Environment *saved) {
    freelocale(uselocale(saved->locale));
}
#endif

bool use_default_environment(Environment *saved) {
    if (!use_c_locale(saved))
        return false;
    fegetenv(&saved->floats);
    fesetenv(FE_DFL_ENV);
    return true;
}

void restore_environment(Environment *saved) {
    fesetenv(&saved->floats);
    restore_locale(saved);
}
