"""Finds what is wrong in an example: its YAML, its commands, the names that it uses, and its links."""

import functools
import importlib.util
import json
import re
import shlex
import subprocess
from urllib.parse import unquote

import yaml
from ansible.cli.adhoc import AdHocCLI
from ansible.cli.playbook import PlaybookCLI
from ansible.cli.pull import PullCLI
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.parsing.splitter import parse_kv

from lab import role_readmes
from lab.settings import CHECKOUT

OURS = "gpufleet.cluster."
FENCE = re.compile(r"(?ms)^( *)```(\w*)\n(.*?)^\1```$")
COMMANDS = {"ansible": AdHocCLI, "ansible-playbook": PlaybookCLI, "ansible-pull": PullCLI}


def _stems(pattern):
    return {path.stem for path in CHECKOUT.glob(pattern)}


MODULES, FILTERS = _stems("plugins/modules/*.py"), _stems("plugins/filter/*.py")
LOOKUPS = _stems("plugins/lookup/*.py")
CALLBACKS = _stems("plugins/callback/*.py")
ROLES, PLAYBOOKS = _stems("roles/*"), _stems("playbooks/*.yml")
GROUPS = set(yaml.safe_load((CHECKOUT / "meta/runtime.yml").read_text())["action_groups"])
VARIABLES = {name: each for role in role_readmes.public_roles() for name, each in role_readmes.options(role).items()}
ROLE_PREFIXES = tuple(f"{role}_" for role in ROLES)


@functools.cache
def module_docs():
    argv = ["ansible-doc", "--json", *(OURS + name for name in MODULES)]
    return json.loads(subprocess.run(argv, input="", capture_output=True, text=True, check=True, timeout=300).stdout)


def _items(data):
    """Every mapping, at any depth."""
    if isinstance(data, dict):
        yield data
    for each in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from _items(each)


@functools.cache
def _results():
    """The names that roles and playbooks pass on with set_stats."""
    files = [*CHECKOUT.glob("roles/*/tasks/*.yml"), *CHECKOUT.glob("playbooks/**/*.yml")]
    texts = [text for path in files if "_stats:" in (text := path.read_text())]
    mappings = [each for text in texts for each in _items(yaml.safe_load(text))]
    stated = {name for each in mappings for name in each.get("ansible.builtin.set_stats", {}).get("data", {})}
    return stated | {each.get("fleet_common_stats") for each in mappings}


def _spec(options, given):
    """Documented options as an argument spec. A template may turn out as anything."""
    spec = {}
    for name, option in options.items():
        value = given.get(name) if isinstance(given, dict) else None
        kept = ["required", "aliases", *([] if "{{" in str(value) else ["type", "elements", "choices"])]
        spec[name] = {"type": "raw"} | {key: option[key] for key in kept if key in option}
        if "suboptions" in option and "type" in kept:
            spec[name]["options"] = _spec(option["suboptions"], value)
    return spec


def _refusals(options, given):
    return ArgumentSpecValidator(_spec(options, given)).validate(given).error_messages


def _in_module_call(module, arguments):
    if module not in module_docs():
        return [f"no module is named {module}"]
    given = parse_kv(arguments) if isinstance(arguments, str) else arguments or {}
    return [f"{module}: {each}" for each in _refusals(module_docs()[module]["doc"].get("options", {}), given)]


def _in_variables(given, alone):
    """Where they stand `alone`, as after -e, a name with no role's prefix is a mistake too."""
    for name, value in given.items():
        meant_as_ours = name.startswith(ROLE_PREFIXES) or (alone and not name.startswith("ansible_"))
        if name in VARIABLES:
            yield from _refusals({name: VARIABLES[name]}, {name: value})
        elif meant_as_ours and name not in {"gpufleet_hosts", "gpufleet_ignored_gpus", "gpufleet_roles", *_results()}:
            yield f"no role has the variable {name}"


def in_yaml(text):
    try:
        documents = list(yaml.safe_load_all(text))
    except yaml.YAMLError as error:
        yield f"not YAML: {error}"
        return
    for mapping in _items(documents):
        named = {key: value for key, value in mapping.items() if isinstance(key, str)}
        yield from _in_variables(named, alone=mapping in documents and bool(named.keys() & VARIABLES))
        for key, value in named.items():
            if key.startswith(OURS):
                yield from _in_module_call(key, value)


def _in_ansible_command(argv):
    command = COMMANDS[argv[0]](argv)
    command.init_parser()
    try:
        parsed = command.parser.parse_args(argv[1:])
    except SystemExit:
        yield f"{argv[0]} does not take: {shlex.join(argv[1:])}"
        return
    for extra in parsed.extra_vars:
        if not extra.startswith("@"):
            yield from _in_variables(yaml.safe_load(extra) if extra.startswith("{") else parse_kv(extra), alone=True)
    for source in parsed.inventory or ():
        if source.startswith("inventories/") and not (CHECKOUT / source).exists():
            yield f"there is no {source}"
    if argv[0] == "ansible" and parsed.module_name.startswith(OURS):
        given = parsed.module_args or ""
        yield from _in_module_call(parsed.module_name, json.loads(given) if given.startswith("{") else given)
    if argv[0] == "ansible-playbook":
        for name in parsed.args:
            if not name.endswith(".yml") and name not in {OURS + each for each in PLAYBOOKS}:
                yield f"no playbook is named {name}"


def _in_command(argv):
    while argv and re.match(r"\w+=", argv[0]):
        argv = argv[1:]
    if argv and argv[0] in COMMANDS:
        yield from _in_ansible_command(argv)
    elif argv[:1] == ["make"]:
        targets = re.findall(r"(?m)^([a-z-]+):", (CHECKOUT / "Makefile").read_text())
        yield from (f"make has no target {word}" for word in argv[1:] if word not in targets and "=" not in word)
    elif argv[:2] == ["python", "-m"] and not importlib.util.find_spec(argv[2]):
        yield f"Python has no module {argv[2]}"


def in_shell(text):
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        commands = [[]]
        for word in words:
            if set(word) <= set("&|;<>"):
                commands.append([])
            else:
                commands[-1].append(word)
        for argv in commands:
            yield from _in_command(argv)


def in_names(text):
    for name in re.findall(r"\bgpufleet\.cluster\.([a-z]\w*)", text):
        if name not in {*MODULES, *FILTERS, *LOOKUPS, *CALLBACKS, *ROLES, *PLAYBOOKS, *GROUPS, "plugins"}:
            yield f"the collection has nothing named {name}"
    version = yaml.safe_load((CHECKOUT / "galaxy.yml").read_text())["version"]
    for named in re.findall(r"gpufleet-cluster-([\d.]+)\.tar", text):
        if named != version:
            yield f"the tarball's version is {version}, not {named}"


def _anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _in_links(page, prose):
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose)):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if ":" not in path and not (target.exists() and (not anchor or anchor in _anchors(target))):
            yield f"the link {link} leads nowhere"


def in_page(page):
    text = page.read_text()
    yield from in_names(text)
    for _, language, block in FENCE.findall(text):
        if language in ("yaml", "json"):
            yield from in_yaml(block)
        elif language == "sh":
            yield from in_shell(block)
    prose = FENCE.sub("", text)
    yield from _in_links(page, prose)
    # Under the heading Theirs, a table's first column has the names of other people's roles.
    prose = re.sub(r"(?m)^\| Theirs \|.*\n(\|.*\n)*", lambda table: re.sub(r"(?m)^\|[^|]*", "", table[0]), prose)
    for name in re.findall(r"`(\w+)(?:[:=][^`]*)?`", prose):
        if name.startswith(ROLE_PREFIXES) and name not in {*VARIABLES, *MODULES, *FILTERS, *_results()}:
            yield f"no role has the variable {name}"
