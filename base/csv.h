/* Cells of CSV files. */
#pragma once

#include <stdio.h>

/* Writes a comma and then the text, which may be NULL, so that a spreadsheet shows it as text. */
void csv_text(FILE *file, const char *text);
