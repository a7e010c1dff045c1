/* Gets a role's temporary keys from STS. Of a refusal only the code is passed on, since the message can repeat the
 * request's token. */
#include <errno.h>
#include <string.h>

#include "support/aws/credentials/lookup.h"
#include "support/aws/partitions.h"
#include "support/aws/xml.h"
#include <berth/launch.h>

enum { TIMEOUT_MS = 15000 };

static const char *endpoint(lookup *self) {
    const char *url = aws_variable("AWS_ENDPOINT_URL_STS");
    if (!url) url = aws_variable("AWS_ENDPOINT_URL");
    if (url && !aws_flag("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")) return url;
    g_autofree char *regional = aws_regional_url("sts", self->region);
    return berth_format(self->arena, "%s", regional);
}

static int call(lookup *self, const char *action, const aws_role *role, berth_labels fields, const found_keys *signer) {
    BERTH_PUSH(self->arena, fields, (berth_label){"Action", action});
    BERTH_PUSH(self->arena, fields, (berth_label){"Version", "2011-06-15"});
    BERTH_PUSH(self->arena, fields, (berth_label){"RoleArn", role->arn});
    BERTH_PUSH(self->arena, fields, (berth_label){"RoleSessionName", role->session ? role->session : "berth"});
    if (role->duration) BERTH_PUSH(self->arena, fields, (berth_label){"DurationSeconds", role->duration});
    lookup_request request = {
        .source = berth_format(self->arena, "STS, asked for role %s,", role->arn),
        .url = endpoint(self),
        .form = berth_ec2_form(self->arena, &fields),
        .signer = signer,
        .timeout = TIMEOUT_MS,
    };
    long status = 0;
    const char *body = lookup_http(self, &request, &status);
    if (!body) return -1;

    berth_error malformed;
    const ec2_xml *reply = ec2_xml_parse(self->arena, body, strlen(body), &malformed);
    const char *code = ec2_xml_text(reply, "Error/Code");
    if (code && lookup_is_one_line(code)) return berth_fail(&self->err, "%s refused: %.80s", request.source, code);
    if (status != 200) return berth_fail(&self->err, "%s answered with HTTP status %ld", request.source, status);
    const ec2_xml *keys = ec2_xml_find(reply, berth_format(self->arena, "%sResult/Credentials", action));
    return lookup_accept(self, request.source, ec2_xml_text(keys, "AccessKeyId"), ec2_xml_text(keys, "SecretAccessKey"),
                         ec2_xml_text(keys, "SessionToken"), ec2_xml_text(keys, "Expiration"));
}

int lookup_assume_role(lookup *self, const aws_role *role) {
    berth_labels fields = {0};
    if (role->external_id) BERTH_PUSH(self->arena, fields, (berth_label){"ExternalId", role->external_id});
    found_keys signer = self->found;
    return call(self, "AssumeRole", role, fields, &signer);
}

int lookup_web_identity(lookup *self, const aws_role *role, const char *token_file) {
    if (!role->arn) return berth_fail(&self->err, "a web identity needs AWS_ROLE_ARN, or role_arn in its profile");
    char *token = aws_read_file(self->arena, token_file);
    if (!token) return berth_fail(&self->err, "web identity token %s: %s", token_file, g_strerror(errno));
    berth_labels fields = {0};
    BERTH_PUSH(self->arena, fields, (berth_label){"WebIdentityToken", g_strstrip(token)});
    return call(self, "AssumeRoleWithWebIdentity", role, fields, NULL);
}
