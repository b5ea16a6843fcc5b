"""python validate_configs.py < configs.json: pcluster's verdict on each, with no validator suppressed.

One process for all, since pcluster takes seconds to start; and a process of its own, since it patches PyYAML.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

# It would fetch a list of regions from AWS.
os.environ["https_proxy"] = os.environ["AWS_ENDPOINT_URL"]

import pcluster.lib
from pcluster.api.errors import ParallelClusterApiException
from pcluster.aws.aws_api import AWSApi
from pcluster.aws.common import Cache


def verdict(text):
    Cache.clear_all()
    AWSApi.reset()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "cluster.yaml")
        file.write_text(text)
        try:
            return str(pcluster.lib.create_cluster(cluster_name="judged", cluster_configuration=str(file), dryrun=True))
        except ParallelClusterApiException as answer:
            errors = getattr(answer.content, "configuration_validation_errors", None) or ()
            return " ".join([answer.content.message, *(error.message for error in errors if error.level == "ERROR")])


print(json.dumps({name: verdict(text) for name, text in json.load(sys.stdin).items()}))
