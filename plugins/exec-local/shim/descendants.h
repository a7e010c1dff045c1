/* All the processes of an attempt. The shim is a subreaper, so they stay below it whatever they do. */
#pragma once

#include <stdbool.h>

bool descendants_exist(void);
/* Each gets the signal once, and is woken if it is suspended. */
void descendants_signal(int number);
/* Returns once all that may be killed are gone. */
void descendants_kill(void);
