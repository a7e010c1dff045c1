/* The attempts that other leaders have left on this machine. Their files stay where their shims write them, and get
 * symbolic links in this host's directories, so that the rest of the plugin takes them for its own. */
#pragma once

#include "files.h"

/* Takes up those that the state has admitted or, with `all`, every one, even if it was cleared away. */
void heritage_link(berth_plugin *plugin, const settings *config, bool all);
/* Moves the receipt of an attempt that is over to its logs, where it stays as long as they do. The journal may yet lose
 * that end. */
void heritage_keep_receipt(const settings *config, attempt_id id);
