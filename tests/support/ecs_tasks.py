"""Task definitions to ask about."""


def container(gpu=None, **fields):
    amount = {"sharingStrategy": {"nvidiaMps": {"memory": gpu}}} if isinstance(gpu, int) else {"value": gpu}
    return {
        "name": "app",
        "image": "app:1",
        **fields,
        **({"resourceRequirements": [{"type": "GPU", **amount}]} if gpu else {}),
    }


def task(*containers, **fields):
    return {"family": "app", "containerDefinitions": list(containers) or [container()], **fields}
