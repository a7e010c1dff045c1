/* The search on nodes: the jobs that could go, where they run, and what their going costs. */
#pragma once

#include "search.h"

#include <berth/nodes.h>
#include <glib.h>

/* Of a set of victims. The fields are compared in this order. */
typedef struct {
    int64_t priority; /* the highest */
    double work;
    uint32_t count;
} cost;

#define NO_COST ((cost){INT64_MIN, 0, 0})

typedef struct site site;
typedef BERTH_LIST(site *) sites;

/* A candidate, or a job that is stopping and that nobody has claimed. */
typedef struct {
    candidate who;
    double work; /* what is lost if it goes */
    sites sites;
} tenant;

typedef BERTH_LIST(tenant *) tenants;

/* A node that suits some pod of the waiting job. */
struct site {
    berth_node *node;
    uint32_t rank;   /* by name */
    tenants tenants; /* cheapest first */
    /* The cheapest way to make room here for the next pod: */
    tenants offer;
    cost price;
    GSequenceIter *listed; /* NULL if there is none */
    bool current;          /* it is among the nodes being compared, and has not changed since it was priced */
};

/* The equal pods of one pod set. */
typedef struct {
    berth_pod pod;
    int64_t count;
    double size;
} pod_group;

typedef struct {
    search *search;
    BERTH_LIST(pod_group) groups; /* largest pods first */
    sites sites;
    tenants tenants; /* the candidates, cheapest first */
    tenants leaving; /* by id */
    /* The terms of the pass under way: */
    bool may_borrow;
    berth_share_rule rule;
} clearing;

int cost_compare(cost a, cost b);
cost cost_with(cost sum, const tenant *t);
/* For arrays of pointers to tenants. */
int tenant_cheapest_first(const void *a, const void *b);
void tenants_sort(tenants *list);
/* Whether it is still there, and fairness lets it go as things stand. */
bool tenant_may_go(const clearing *c, const tenant *t);

/* Fills `groups` and `sites`. */
void survey_nodes(clearing *c);
/* Contests the slots whose resource keeps a pod off some node. */
void survey_shortages(clearing *c);
/* Fills `tenants`, and says where they and the leaving run. */
void survey_tenants(clearing *c, const candidates *list);

/* Sets the site's offer and price for one more pod, or returns false if it has none that costs at most `limit`, which
 * may be NULL. Priorities up to `floor` cost the same. */
bool price_site(const clearing *c, site *where, const berth_pod *pod, int64_t floor, const cost *limit);
/* Lists victims whose going makes room for all the pods on these sites. The state is left as it was. */
bool clear_sites(const clearing *c, const sites *among, tenants *victims);
/* Whether the job has places as things stand. They end up in the search. */
bool finds_places(search *s);
/* With the victims and the leaving removed: if the job fits, completes the search with those that it needs. */
bool spare_and_place(const clearing *c, const tenants *victims);
