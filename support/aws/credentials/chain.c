/* Chooses the source of credentials, in botocore's order. The first source that is set up decides: if it fails, the
 * lookup fails, so that Berth never acts under an identity that was not meant. */
#include "support/aws/credentials/lookup.h"

enum { NOT_SET_UP = 1, MAX_ROLES = 8 };

static int from_profile(lookup *self, const char *profile, int depth);

static const char *setting(lookup *self, const char *profile, const char *key) {
    return aws_profile_get(&self->profiles, self->arena, IN_EITHER, profile, key);
}

static int from_environment(lookup *self) {
    return lookup_accept(self, "the environment", aws_variable("AWS_ACCESS_KEY_ID"),
                         aws_variable("AWS_SECRET_ACCESS_KEY"), aws_variable("AWS_SESSION_TOKEN"), NULL);
}

static int from_file(lookup *self, const char *profile, aws_files files) {
    const char *key = aws_profile_get(&self->profiles, self->arena, files, profile, "aws_access_key_id");
    if (!key) return NOT_SET_UP;
    return lookup_accept(self, berth_format(self->arena, "AWS profile \"%s\"", profile), key,
                         aws_profile_get(&self->profiles, self->arena, files, profile, "aws_secret_access_key"),
                         aws_profile_get(&self->profiles, self->arena, files, profile, "aws_session_token"), NULL);
}

static int from_credential_source(lookup *self, const char *profile, const char *source) {
    if (g_str_equal(source, "Environment")) return from_environment(self);
    if (g_str_equal(source, "EcsContainer")) return lookup_container(self);
    if (g_str_equal(source, "Ec2InstanceMetadata")) return lookup_instance(self);
    return berth_fail(&self->err,
                      "AWS profile \"%s\": credential_source must be Environment, EcsContainer or Ec2InstanceMetadata",
                      profile);
}

static int from_source_profile(lookup *self, const char *profile, const char *source, int depth) {
    if (depth >= MAX_ROLES)
        return berth_fail(&self->err, "AWS profile \"%s\": source_profile forms a loop, or a chain of over %d roles",
                          profile, MAX_ROLES);
    /* A source's own keys beat its role, which lets a profile be its own source. */
    int result = from_file(self, source, IN_EITHER);
    if (result == NOT_SET_UP) result = from_profile(self, source, depth + 1);
    if (result != NOT_SET_UP) return result;
    return berth_fail(&self->err, "AWS profile \"%s\": its source_profile \"%s\" has no credentials", profile, source);
}

static aws_role role_of(lookup *self, const char *profile) {
    return (aws_role){
        .arn = setting(self, profile, "role_arn"),
        .session = setting(self, profile, "role_session_name"),
        .external_id = setting(self, profile, "external_id"),
        .duration = setting(self, profile, "duration_seconds"),
    };
}

static int from_role(lookup *self, const char *profile, const aws_role *role, int depth) {
    const char *parent = setting(self, profile, "source_profile");
    const char *source = setting(self, profile, "credential_source");
    if (!parent == !source)
        return berth_fail(&self->err, "AWS profile \"%s\": role_arn needs either source_profile or credential_source",
                          profile);
    if (setting(self, profile, "mfa_serial"))
        return berth_fail(&self->err, "AWS profile \"%s\": Berth cannot ask for an MFA code; use credential_process",
                          profile);
    int result =
        parent ? from_source_profile(self, profile, parent, depth) : from_credential_source(self, profile, source);
    return result < 0 ? -1 : lookup_assume_role(self, role);
}

static int from_web_identity_variables(lookup *self, aws_role role) {
    if (aws_variable("AWS_ROLE_ARN")) role.arn = aws_variable("AWS_ROLE_ARN");
    if (aws_variable("AWS_ROLE_SESSION_NAME")) role.session = aws_variable("AWS_ROLE_SESSION_NAME");
    return lookup_web_identity(self, &role, aws_variable("AWS_WEB_IDENTITY_TOKEN_FILE"));
}

static int from_profile(lookup *self, const char *profile, int depth) {
    aws_role role = role_of(self, profile);
    const char *token_file = setting(self, profile, "web_identity_token_file");
    if (role.arn && !token_file) return from_role(self, profile, &role, depth);
    if (depth == 0 && aws_variable("AWS_WEB_IDENTITY_TOKEN_FILE")) return from_web_identity_variables(self, role);
    if (token_file) return lookup_web_identity(self, &role, token_file);

    const char *command = setting(self, profile, "credential_process");
    if (!command && (setting(self, profile, "sso_session") || setting(self, profile, "sso_start_url")))
        return berth_fail(&self->err,
                          "AWS profile \"%s\" uses SSO, which Berth cannot do itself; use another profile with "
                          "credential_process = aws configure export-credentials --profile %s",
                          profile, profile);
    int result = from_file(self, profile, IN_CREDENTIALS);
    if (result != NOT_SET_UP) return result;
    if (!command && setting(self, profile, "login_session"))
        return berth_fail(&self->err,
                          "AWS profile \"%s\" uses `aws login`, which Berth cannot do itself; use another profile with "
                          "credential_process = aws configure export-credentials --profile %s",
                          profile, profile);
    return command ? lookup_process(self, profile, command) : from_file(self, profile, IN_CONFIG);
}

static int from_chosen_profile(lookup *self) {
    const char *profile = aws_profile_name();
    if (aws_profiles_read(&self->profiles, self->arena, &self->err) < 0) return -1;
    if (!g_str_equal(profile, "default") && !aws_profile_exists(&self->profiles, profile))
        return berth_fail(&self->err, "AWS profile \"%s\" is in neither the credentials file nor the config file",
                          profile);
    return from_profile(self, profile, 0);
}

static int from_beyond_environment(lookup *self) {
    int result = from_chosen_profile(self);
    if (result != NOT_SET_UP) return result;
    if (lookup_in_container()) return lookup_container(self);
    if (lookup_instance(self) == 0) return 0;
    return berth_fail(&self->err, "no AWS credentials in the environment or in profile \"%s\", and %s",
                      aws_profile_name(), self->err.message);
}

int lookup_run(lookup *self) {
    if (aws_variable("AWS_ACCESS_KEY_ID")) return from_environment(self);
    int result = from_beyond_environment(self);
    aws_profiles_clear(&self->profiles);
    return result;
}
