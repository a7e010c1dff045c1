/* Reads the forms of text that Slurm has for lists of nodes, and for what it has no JSON of in every release. */
#pragma once

#include <berth/values.h>

/* The names in a list such as "a[08-10,3],b[1-2]-x[1-2]". */
berth_strings hostlist_expand(const char *text, berth_arena *arena);
/* The words of a list with commas between, and the reverse. */
berth_strings list_split(const char *text, berth_arena *arena);
const char *list_join(const berth_strings *words, berth_arena *arena);
bool list_has(const berth_strings *words, const char *word);

typedef BERTH_LIST(berth_labels *) row_list;
/* The lines of `scontrol --oneliner show` that start with `first`, each as its KEY=VALUE words. */
row_list rows_read(const char *output, const char *first, berth_arena *arena);
/* "" if it is absent or "(null)". */
const char *row_text(const berth_labels *row, const char *key);
/* Unset if it is a word such as UNLIMITED. */
berth_optional row_number(const berth_labels *row, const char *key);

/* The text is [DAYS-]HOURS:MINUTES:SECONDS, or a word, which stands for BERTH_NEVER. */
berth_time span_read(const char *text);
