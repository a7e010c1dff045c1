/* Where a region's services are. */
#pragma once

/* For g_free. It has an IPv6 address too if AWS_USE_DUALSTACK_ENDPOINT is true. */
char *aws_regional_url(const char *service, const char *region);
