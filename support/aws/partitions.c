/* Each of AWS's partitions has domains of its own, and a region's name tells its partition. */
#include "support/aws/partitions.h"

#include "support/aws/credentials/environment.h"

static const struct {
    const char *prefix, *domain, *dual_stack;
} PARTITIONS[] = {
    {"cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"},
    {"eusc-", "amazonaws.eu", "api.amazonwebservices.eu"},
    {"us-iso-", "c2s.ic.gov", "api.aws.ic.gov"},
    {"us-isob-", "sc2s.sgov.gov", "api.aws.scloud"},
    {"eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"},
    {"us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"},
    {"", "amazonaws.com", "api.aws"},
};

char *aws_regional_url(const char *service, const char *region) {
    size_t i = 0;
    while (!g_str_has_prefix(region, PARTITIONS[i].prefix)) i++;
    return g_strdup_printf("https://%s.%s.%s/", service, region,
                           aws_flag("AWS_USE_DUALSTACK_ENDPOINT") ? PARTITIONS[i].dual_stack : PARTITIONS[i].domain);
}
