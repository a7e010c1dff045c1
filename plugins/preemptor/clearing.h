/* The search on nodes: the jobs that could go, where they run, and what their going costs. */
#pragma once

#include "search.h"

#include <berth/topology.h>

/* While a pod could go to no more nodes than this, all of them are compared. */
enum { FEW_NODES = 64 };

/* Of a set of victims. The fields are compared in this order. */
typedef struct {
    int64_t priority; /* the highest */
    double work;
    uint32_t count;
} cost;

#define NO_COST ((cost){INT64_MIN, 0, 0})

/* A candidate, or a job that is stopping and that nobody has claimed. */
typedef struct {
    candidate who;
    double work;       /* what is lost if it goes */
    berth_nodes nodes; /* empty until tenant_nodes is asked */
} tenant;

typedef BERTH_LIST(tenant *) tenants;

/* A node that the search has come across. */
typedef struct {
    berth_node *node;
    bool surveyed;
    tenants tenants; /* cheapest first, once it is surveyed */
    /* The latest auctions in which it was considered, and in which it took part: */
    uint32_t considered, entered;
    /* The cheapest way to make room here for the next pod: */
    tenants offer;
    cost price;
    GSequenceIter *listed; /* NULL if there is none */
    bool current;          /* it is among the nodes being compared, and has not changed since it was priced */
} site;

typedef BERTH_LIST(site *) sites;

/* The equal pods of one pod set. */
typedef struct {
    berth_pod pod;
    int64_t count;
    double size;
} pod_group;

/* The nodes that have one value of a label, those of one domain of a level, or all nodes if neither is set. */
typedef struct {
    const char *label, *value;
    const berth_levels *levels;
    uint32_t depth;
    const berth_nodes *nodes;
} domain;

typedef struct {
    search *search;
    BERTH_LIST(pod_group) groups; /* largest pods first */
    const berth_levels *levels;   /* NULL if the job is placed without */
    sources sources;
    GHashTable *by_queue, *by_node, *by_job; /* sources, and the sites and tenants made so far */
    tenants leaving;                         /* by id */
    uint32_t auctions;
    /* The terms of the pass under way: */
    bool may_borrow;
    uint32_t depth;    /* of the level whose domains are tried */
    const cost *limit; /* unless NULL, no plan may exceed any of its fields */
    berth_share_rule rule;
    int64_t *patience; /* how many more candidates the final share may refuse; NULL for any number */
} clearing;

/* tenant.c */
int cost_compare(cost a, cost b);
cost cost_with(cost sum, const tenant *t);
/* For arrays of pointers to tenants. */
int tenant_cheapest_first(const void *a, const void *b);
void tenants_sort(tenants *list);
/* Finds the candidate's tenant, or makes it. */
tenant *tenant_of(const clearing *c, const candidate *who);
const berth_nodes *tenant_nodes(const clearing *c, tenant *t);
/* Whether fairness might let the source give up a job as things stand. */
bool source_is_open(const clearing *c, const source *from);
/* Whether it is still there, and fairness lets it go as things stand. */
bool tenant_may_go(const clearing *c, const tenant *t);

/* survey.c */
/* Fills `groups` and `levels`. */
void survey_pods(clearing *c);
/* Contests the slots whose resource keeps a pod off some node. */
void survey_shortages(clearing *c);
/* Fills `sources` and `by_queue`. */
void survey_sources(clearing *c);
/* Finds the node's site, or makes it. */
site *site_of(const clearing *c, berth_node *node);
const tenants *site_tenants(const clearing *c, site *where);
/* Whether the node is in the domain, suits the pod and would have room for one if it were empty. */
bool could_hold(const berth_node *node, const berth_pod *pod, domain within);
/* As berth_likely_nodes. */
berth_nodes likely_within(const clearing *c, const berth_pod *pod, domain within);
/* No victims make room for more of the pods on the node than this. It is much cheaper than a price. */
int64_t room_at_best(const clearing *c, const berth_node *node, const berth_pod *pod);
/* The nodes of the open sources that might be cleared for the pod, roughly the cheapest first. */
berth_prospects *prospects_for(const clearing *c, const berth_pod *pod);
berth_node *next_prospect(const clearing *c, berth_prospects *prospects);
void nodes_sort(berth_nodes *list);

/* price.c */
/* Sets the site's offer and price for one more pod, or returns false if it has none that costs at most `limit`, which
 * may be NULL. Priorities up to `floor` cost the same. */
bool price_site(const clearing *c, site *where, const berth_pod *pod, int64_t floor, const cost *limit);

/* gang.c */
/* Lists victims whose going makes room for all the pods in the domain. The state is left as it was. */
bool clear_nodes(clearing *c, domain within, tenants *victims);

/* quota.c */
/* Adds the cheapest candidates until the quota fits too. The state is left as it was. */
bool clear_quota(const clearing *c, tenants *victims);

/* spare.c */
/* Whether the job has places as things stand. They end up in the search. */
bool finds_places(search *s);
/* With the victims and the leaving removed: if the job fits, completes the search with those that it needs. */
bool spare_and_place(const clearing *c, const tenants *victims);
