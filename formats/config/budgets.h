/* Prices and budgets in berth.cfg. */
#pragma once

#include "formats/config/sections.h"

/* What a node costs an hour, to six decimals; 0 if the value is absent. */
double config_price(reader *r, const datum *value);
/* Those under "budget" or "budgets" of a queue or a cohort. */
berth_budget_spec_list config_budgets(reader *r, const datum *entry);
