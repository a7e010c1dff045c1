/* Tells a service manager that the host serves. */
#pragma once

/* Where to tell it, for g_free, or NULL. Plugins and jobs do not inherit it. Call it before any thread starts. */
char *readiness_take_address(void);
void readiness_announce(const char *address);
