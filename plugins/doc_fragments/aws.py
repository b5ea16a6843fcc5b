# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
requirements:
  - boto3 1.36 or later, where the module runs
notes:
  - Set these options once with C(module_defaults) for C(group/gpufleet.cluster.aws). Defaults for amazon.aws do not
    apply.
  - The collection's C(docs/iam.md) has the least IAM policy.
options:
  region:
    description: Falls back on E(AWS_REGION), E(AWS_DEFAULT_REGION), and the profile's region.
    type: str
  profile:
    description: A profile in the AWS config files. It is used even if the environment has keys.
    type: str
  access_key:
    description: Needs O(secret_key). Without it or O(profile), boto3 finds credentials in its usual places.
    type: str
  secret_key:
    description: The secret of O(access_key).
    type: str
  session_token:
    description: The token of a temporary O(access_key).
    type: str
  endpoint_url:
    description: One address for all services. Falls back on E(AWS_URL) and E(AWS_ENDPOINT_URL).
    type: str
  aws_ca_bundle:
    description: The certificates to trust. Falls back on E(AWS_CA_BUNDLE).
    type: path
"""
