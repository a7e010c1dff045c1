/* Every topic that the host takes: its handler, who may send it, whether it waits for the open round to end, and
 * whether it only reads. */
#include "host/serve/requests/call.h"

const route routes[CODEC_TOPICS] = {
    /* Users */
    [BERTH_REQUEST_JOB_SUBMIT] = {jobs_submit, SUBMITTERS | BY_FULL_NAME, CLIENT, .when = WITH_ROOM},
    [BERTH_REQUEST_JOB_EXPLAIN] = {jobs_explain, OBSERVERS | SUBMITTERS | BY_PREFIX, CLIENT, .when = AS_IF, true},
    [BERTH_REQUEST_JOB_CANCEL] = {jobs_cancel, SUBMITTERS | BY_FULL_NAME, CLIENT, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_JOB_HOLD] = {jobs_hold, SUBMITTERS | BY_FULL_NAME, CLIENT, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_JOB_RELEASE] = {jobs_release, SUBMITTERS | BY_FULL_NAME, CLIENT, .when = WITH_ROOM},
    [BERTH_REQUEST_JOB_PRIORITIZE] = {jobs_prioritize, SUBMITTERS | BY_FULL_NAME, CLIENT, .when = WITH_ROOM},
    [BERTH_REQUEST_JOB_REQUEUE] = {jobs_requeue, SUBMITTERS | BY_FULL_NAME, CLIENT, .when = WITH_ROOM},
    [BERTH_REQUEST_JOB_SHOW] = {jobs_show, OBSERVERS | SUBMITTERS | BY_PREFIX, CLIENT, .when = ONCE_STARTED, true},
    [BERTH_REQUEST_JOB_LIST] = {jobs_list, OBSERVERS | SUBMITTERS | BY_PREFIX, CLIENT, .when = ONCE_STARTED, true},
    [BERTH_REQUEST_JOB_TRACE] = {jobs_trace, OBSERVERS | SUBMITTERS | BY_PREFIX, CLIENT, .when = ONCE_STARTED},
    [BERTH_REQUEST_QUEUE_LIST] = {call_query, OBSERVERS | SUBMITTERS | BY_PREFIX, CLIENT, .when = ONCE_STARTED, true},
    [BERTH_REQUEST_QUEUE_SAMPLE] = {call_query, OBSERVERS | SUBMITTERS | BY_PREFIX, CLIENT, .when = ONCE_STARTED, true},
    [BERTH_REQUEST_USAGE_READ] = {usage_read, OBSERVERS | SUBMITTERS | BY_PREFIX, CLIENT, .when = ONCE_STARTED, true},
    [BERTH_REQUEST_BUDGET_LIST] = {call_query, OBSERVERS | SUBMITTERS | BY_PREFIX, CLIENT, .when = ONCE_STARTED, true},
    [BERTH_REQUEST_HISTORY_READ] = {history_read, OBSERVERS | SUBMITTERS | BY_PREFIX, CLIENT, .when = ONCE_STARTED,
                                    true},
    [BERTH_REQUEST_LOG_LIST] = {logs_list, SUBMITTERS | BY_FULL_NAME, CLIENT, .when = ONCE_STARTED, true},
    [BERTH_REQUEST_LOG_READ] = {logs_read, SUBMITTERS | BY_FULL_NAME, CLIENT, .when = ONCE_STARTED, true},
    [BERTH_REQUEST_HOST_STATUS] = {host_status, OBSERVERS | SUBMITTERS | PLUGIN_KEYS, CLIENT, .when = ONCE_STARTED,
                                   true},

    /* Operators */
    [BERTH_REQUEST_NODE_LIST] = {call_query, OBSERVERS | SUBMITTERS | BY_PREFIX, CLIENT, .when = ONCE_STARTED, true},
    [BERTH_REQUEST_FLEET_LIST] = {call_query, OBSERVERS | BY_PREFIX, CLIENT, .when = ONCE_STARTED, true},
    [BERTH_REQUEST_PLUGIN_LIST] = {plugin_list, OBSERVERS, CLIENT, .when = ONCE_STARTED},
    [BERTH_REQUEST_QUEUE_HOLD] = {queues_hold, BY_FULL_NAME, CLIENT, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_QUEUE_RELEASE] = {queues_release, BY_FULL_NAME, CLIENT, .when = WITH_ROOM},
    [BERTH_REQUEST_CONFIG_APPLY] = {config_apply, BY_FULL_NAME, CLIENT, .when = WITH_ROOM},
    [BERTH_REQUEST_CONFIG_DELETE] = {config_delete, BY_FULL_NAME, CLIENT, .when = WITH_ROOM},
    [BERTH_REQUEST_NODE_CHANGE] = {nodes_change, BY_FULL_NAME, CLIENT, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_RESERVATION_MAKE] = {reservation_make, BY_FULL_NAME, CLIENT, .when = WITH_ROOM},
    [BERTH_REQUEST_RESERVATION_CANCEL] = {reservation_cancel, BY_FULL_NAME, CLIENT, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_RESERVATION_LIST] = {reservation_list, OBSERVERS | SUBMITTERS | BY_PREFIX, CLIENT,
                                        .when = ONCE_STARTED, true},
    [BERTH_REQUEST_HOST_FAILOVER] = {host_failover, ADMINS_ONLY, CLIENT, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_KEY_LIST] = {keys_list, ADMINS_ONLY, CLIENT, .when = ONCE_STARTED, true},
    [BERTH_REQUEST_KEY_REVOKE] = {keys_revoke, ADMINS_ONLY, CLIENT, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_KEY_RELOAD] = {keys_reload, ADMINS_ONLY, CLIENT, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_PLUGIN_LOAD] = {plugin_load, ADMINS_ONLY, CLIENT, .when = ONCE_STARTED},
    [BERTH_REQUEST_PLUGIN_UNLOAD] = {plugin_unload, ADMINS_ONLY, CLIENT, .when = ONCE_STARTED},
    [BERTH_REQUEST_PLUGIN_SWAP] = {plugin_swap, ADMINS_ONLY, CLIENT, .when = ONCE_STARTED},
    [BERTH_REQUEST_PLUGIN_SHADOW] = {plugin_shadow, ADMINS_ONLY, CLIENT, .when = ONCE_STARTED},
    [BERTH_REQUEST_SHADOW_READ] = {plugin_read_shadow, OBSERVERS | BY_PREFIX, CLIENT, .when = ONCE_STARTED},
    [BERTH_REQUEST_PLUGIN_SCALE] = {plugin_scale, ADMINS_ONLY, CLIENT, .when = ONCE_STARTED},

    /* Logins. Whoever offers the address is sent users' tickets, and whoever vouches is believed. */
    [BERTH_REQUEST_LOGIN_MAKE] = {logins_make, OBSERVERS | SUBMITTERS, CLIENT, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_LOGIN_LIST] = {logins_list, OBSERVERS | SUBMITTERS, CLIENT, .when = ONCE_STARTED, true},
    [BERTH_REQUEST_LOGIN_END] = {logins_end, OBSERVERS | SUBMITTERS, CLIENT, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_LOGIN_CHECK] = {logins_check, OBSERVERS | SUBMITTERS | PLUGIN_KEYS, CLIENT, .when = ONCE_STARTED,
                                   true},
    [BERTH_REQUEST_LOGIN_REDEEM] = {logins_redeem, PLUGIN_KEYS, ACTIVE, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_LOGIN_RELAY] = {behalf_refuse, PLUGIN_KEYS, ANYONE, .when = ANY_TIME},
    [BERTH_REQUEST_LOGIN_VOUCH] = {behalf_refuse, BY_FULL_NAME, ANYONE, .when = ANY_TIME},
    [BERTH_REQUEST_LOGIN_OFFER] = {logins_offer, BY_FULL_NAME, ACTIVE, .when = ANY_TIME},

    /* Plugins */
    [BERTH_REQUEST_PLUGIN_JOIN] = {plugin_join, PLUGIN_KEYS, ANYONE, .when = ANY_TIME},
    [BERTH_REQUEST_PLUGIN_RESIGN] = {plugin_resign, PLUGIN_KEYS, ANYONE, .when = ANY_TIME},
    [BERTH_REQUEST_PLUGIN_READY] = {plugin_ready, PLUGIN_KEYS, JOINED, .when = ANY_TIME},
    [BERTH_REQUEST_PLUGIN_ALIVE] = {plugin_alive, PLUGIN_KEYS, JOINED, .when = ANY_TIME},
    [BERTH_REQUEST_PLUGIN_FAULT] = {plugin_fault, PLUGIN_KEYS, JOINED, .when = ANY_TIME},
    [BERTH_REQUEST_NOTICE_PUBLISH] = {notices_publish, PLUGIN_KEYS, ACTIVE, .when = ANY_TIME},
    [BERTH_REQUEST_MEMO_WRITE] = {executor_write_memo, PLUGIN_KEYS, ACTIVE, .when = BETWEEN_ROUNDS},

    /* Stages */
    [BERTH_ROUND_HEADS] = {plugin_decide, BY_PREFIX, ACTIVE, .when = ANY_TIME},
    [BERTH_ROUND_SEARCH] = {plugin_decide, BY_PREFIX, ACTIVE, .when = ANY_TIME},
    [BERTH_ROUND_VICTIMS] = {plugin_decide, BY_PREFIX, ACTIVE, .when = ANY_TIME},
    [BERTH_ROUND_PROPOSALS] = {plugin_decide, BY_PREFIX, ACTIVE, .when = ANY_TIME},
    [BERTH_ROUND_DECISIONS] = {plugin_decide, BY_PREFIX, ACTIVE, .when = ANY_TIME},
    [BERTH_ROUND_PLACEMENTS] = {plugin_decide, BY_PREFIX, ACTIVE, .when = ANY_TIME},

    /* Hooks */
    [BERTH_REQUEST_HOOK_AMEND] = {hook_amend, BY_PREFIX, ACTIVE, .when = ANY_TIME},
    [BERTH_REQUEST_HOOK_RULE] = {hook_rule, BY_PREFIX, ACTIVE, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_GATE_OPEN] = {gate_open, BY_FULL_NAME, CLIENT, .when = WITH_ROOM},

    /* Executors */
    [BERTH_REQUEST_JOB_REPORT] = {executor_report, BY_PREFIX, EXECUTOR, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_JOB_ADOPT] = {executor_adopt, BY_FULL_NAME, EXECUTOR, .when = WITH_ROOM},
    [BERTH_REQUEST_NODE_REPORT] = {executor_report_nodes, BY_PREFIX, EXECUTOR, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_RECORD_FETCH] = {executor_fetch, BY_FULL_NAME, EXECUTOR, .when = ONCE_STARTED},
    [BERTH_REQUEST_JOB_SIFT] = {executor_sift, PLUGIN_KEYS, EXECUTOR, .when = ONCE_STARTED},

    /* The cloud */
    [BERTH_REQUEST_POOL_REPORT] = {cloud_report_pool, BY_PREFIX, ACTIVE, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_LAUNCH_PLAN] = {cloud_plan_launch, BY_PREFIX, ACTIVE, .when = WITH_ROOM},
    [BERTH_REQUEST_LAUNCH_END] = {cloud_end_launch, BY_PREFIX, ACTIVE, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_INSTANCE_REPORT] = {cloud_report_instances, BY_PREFIX, ACTIVE, .when = BETWEEN_ROUNDS},
    [BERTH_REQUEST_BLOCK_REPORT] = {cloud_report_block, BY_PREFIX, ACTIVE, .when = BETWEEN_ROUNDS},
};
