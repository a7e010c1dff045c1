apiVersion: v2
name: berth
description: A batch scheduler that decides when and where the Jobs of a cluster run
version: 1.0.0
appVersion: 1.0.0
# The gates are ValidatingAdmissionPolicies.
kubeVersion: ">=1.30.0-0"
