/* `berth-shim --enter SOCKET RANK --terminal|--pipes COMMAND...`, which is to exec-local what srun is to Slurm. */
#pragma once

/* Takes the arguments from SOCKET on, and returns the exit status. */
int client_enter(char **arguments);
