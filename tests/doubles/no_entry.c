/* A shared object that is no plugin. */
#include <berth/plugin.h>

BERTH_API const int something_else = 1;
