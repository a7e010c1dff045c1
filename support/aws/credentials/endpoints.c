/* Asks the machine's own endpoints for credentials: a container's, or the instance metadata service (IMDSv2 only).
 * Neither is ever asked through a proxy. */
#include <arpa/inet.h>
#include <curl/curl.h>
#include <errno.h>
#include <string.h>

#include "support/aws/credentials/lookup.h"

enum { TIMEOUT_MS = 5000 };

static const char container[] = "the container credentials endpoint";
static const char metadata[] = "the instance metadata service";

static char *fetch(lookup *self, const char *source, const char *method, const char *url, const char *header) {
    lookup_request request = {
        .source = source, .url = url, .method = method, .header = header, .direct = true, .timeout = TIMEOUT_MS};
    long status = 0;
    char *body = lookup_http(self, &request, &status);
    if (!body) return NULL;
    if (status == 200) return g_strstrip(body);
    berth_fail(&self->err, "%s answered with HTTP status %ld", source, status);
    return NULL;
}

static bool is_local(const char *host) {
    static const char *const known[] = {"localhost",      "[::1]",          "169.254.170.2",
                                        "169.254.170.23", "[fd00:ec2::23]", NULL};
    struct in_addr address;
    return g_strv_contains(known, host) ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

/* Uses libcurl's parser, so that the host that is checked is the host that is asked. */
static bool is_private_channel(const char *text) {
    CURLU *url = curl_url();
    char *scheme = NULL, *host = NULL;
    bool safe = !curl_url_set(url, CURLUPART_URL, text, 0) && !curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) &&
                !curl_url_get(url, CURLUPART_HOST, &host, 0) &&
                (g_str_equal(scheme, "https") || (g_str_equal(scheme, "http") && is_local(host)));
    curl_free(scheme);
    curl_free(host);
    curl_url_cleanup(url);
    return safe;
}

static const char *container_url(lookup *self) {
    const char *path = aws_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *url = aws_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (path) return berth_format(self->arena, "http://169.254.170.2/%s", path + (*path == '/'));
    if (url && is_private_channel(url)) return url;
    berth_fail(&self->err, "AWS_CONTAINER_CREDENTIALS_FULL_URI must be an https URL, or an http URL of a loopback "
                           "address or of the ECS or EKS agent");
    return NULL;
}

bool lookup_in_container(void) {
    return aws_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") || aws_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
}

int lookup_container(lookup *self) {
    const char *url = container_url(self);
    if (!url) return -1;
    const char *token = aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    const char *path = aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    if (path) {
        char *text = aws_read_file(self->arena, path);
        if (!text) return berth_fail(&self->err, "container authorization token %s: %s", path, g_strerror(errno));
        token = g_strstrip(text);
    }
    if (token && !lookup_is_one_line(token))
        return berth_fail(&self->err, "the container authorization token must be one line");
    const char *header = token ? berth_format(self->arena, "Authorization: %s", token) : NULL;
    const char *keys = fetch(self, container, NULL, url, header);
    return keys ? lookup_accept_json(self, container, keys, JSON_OF_ENDPOINT) : -1;
}

static const char *configured(lookup *self, const char *variable, const char *key) {
    const char *value = aws_variable(variable);
    return value ? value : aws_profile_get(&self->profiles, self->arena, IN_EITHER, aws_profile_name(), key);
}

const char *lookup_metadata_address(lookup *self) {
    const char *base = configured(self, "AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint");
    const char *mode = configured(self, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", "ec2_metadata_service_endpoint_mode");
    const char *flag = configured(self, "AWS_IMDS_USE_IPV6", "imds_use_ipv6");
    bool is_ipv6 = mode ? !g_ascii_strcasecmp(mode, "IPv6") : flag && !g_ascii_strcasecmp(flag, "true");
    return base ? base : is_ipv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
}

static const char *metadata_url(lookup *self, const char *path) {
    const char *base = lookup_metadata_address(self);
    return berth_format(self->arena, "%s%slatest/%s", base, g_str_has_suffix(base, "/") ? "" : "/", path);
}

int lookup_instance(lookup *self) {
    if (aws_flag("AWS_EC2_METADATA_DISABLED"))
        return berth_fail(&self->err, "AWS_EC2_METADATA_DISABLED rules out %s", metadata);
    const char *token =
        fetch(self, metadata, "PUT", metadata_url(self, "api/token"), "X-aws-ec2-metadata-token-ttl-seconds: 60");
    if (!token) return -1;
    if (!lookup_is_one_line(token)) return berth_fail(&self->err, "%s gives a malformed session token", metadata);

    const char *header = berth_format(self->arena, "X-aws-ec2-metadata-token: %s", token);
    const char *roles = metadata_url(self, "meta-data/iam/security-credentials/");
    const char *role = fetch(self, metadata, NULL, roles, header);
    if (!role) return berth_fail(&self->err, "%s; does this instance have a role?", self->err.message);
    const char *url = berth_format(self->arena, "%s%.*s", roles, (int)strcspn(role, "\r\n"), role);
    const char *keys = fetch(self, metadata, NULL, url, header);
    return keys ? lookup_accept_json(self, metadata, keys, JSON_OF_METADATA) : -1;
}
