/* The TCP port at which the pods of a gang meet. */
#pragma once

/* One that is free, and that no other shim gives out until this one ends. Returns 0, with errno set, if there is none.
 */
int port_reserve(void);
