/* The addresses of AWS's services. They are only worked out here, never called. */
#include "support/aws/credentials/lookup.h"
#include "support/aws/partitions.h"
#include "tests/unit/unit.h"

static void assert_url(const char *region, const char *expected) {
    g_autofree char *url = aws_regional_url("ec2", region);
    assert_string_equal(url, berth_format(unit_arena, "https://ec2.%s.%s/", region, expected));
}

UNIT_TEST(each_partition_has_its_own_domain) {
    g_setenv("AWS_USE_DUALSTACK_ENDPOINT", "true", true);
    assert_url("eu-west-1", "api.aws");
    g_unsetenv("AWS_USE_DUALSTACK_ENDPOINT");
    assert_url("eu-west-1", "amazonaws.com");
    assert_url("us-gov-west-1", "amazonaws.com");
    assert_url("cn-north-1", "amazonaws.com.cn");
    assert_url("eusc-de-east-1", "amazonaws.eu");
    assert_url("us-iso-east-1", "c2s.ic.gov");
    assert_url("us-isob-east-1", "sc2s.sgov.gov");
    assert_url("eu-isoe-west-1", "cloud.adc-e.uk");
    assert_url("us-isof-south-1", "csp.hci.ic.gov");
}

static const char *metadata_address(const char *key, const char *value) {
    lookup search = {.arena = unit_arena, .profiles = {g_key_file_new(), g_key_file_new()}};
    g_key_file_set_value(search.profiles.credentials, aws_profile_name(), key, value);
    const char *address = lookup_metadata_address(&search);
    aws_profiles_clear(&search.profiles);
    return address;
}

UNIT_TEST(a_profile_can_choose_the_metadata_service_of_ipv6) {
    g_unsetenv("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    g_unsetenv("AWS_IMDS_USE_IPV6");
    g_setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", "IPv4", true);
    assert_null(strchr(metadata_address("ec2_metadata_service_endpoint_mode", "IPv6"), '['));
    g_unsetenv("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE");
    assert_string_equal(metadata_address("ec2_metadata_service_endpoint_mode", "IPv6"), "http://[fd00:ec2::254]");
    assert_string_equal(metadata_address("imds_use_ipv6", "true"), "http://[fd00:ec2::254]");
    assert_string_equal(metadata_address("ec2_metadata_service_endpoint", "http://[::1]:9"), "http://[::1]:9");
}
