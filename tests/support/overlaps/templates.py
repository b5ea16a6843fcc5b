"""Ansible's templating: Jinja with Ansible's own filters and tests. Its Templar is too slow for this."""

from __future__ import annotations

import functools
import re
import time
from collections.abc import Iterator, Mapping
from datetime import datetime

import jinja2
from ansible.plugins.filter import core as core_filters
from ansible.plugins.filter import mathstuff
from ansible.plugins.test import core as core_tests

from .scheduler import Unknown

FILTERS = "bool dict2items flatten from_json to_json split realpath intersect difference combine ternary regex_replace"
OMIT = object()


class Undefined(jinja2.ChainableUndefined, jinja2.StrictUndefined):
    pass


def _play_hosts(plugin, pattern="localhost", strict=True):
    """The collection's lookup hands on a pattern that matches."""
    if plugin != "gpufleet.cluster.play_hosts":
        raise Unknown(f"The lookup {plugin}")
    return [pattern]


def _environment():
    environment = jinja2.Environment(undefined=Undefined, trim_blocks=True)
    filters = {**core_filters.FilterModule().filters(), **mathstuff.FilterModule().filters()}
    environment.filters.update({name: filters[name] for name in FILTERS.split()})
    environment.tests.update({**core_tests.TestModule().tests(), **jinja2.tests.TESTS})
    environment.globals.update(omit=OMIT, query=_play_hosts, now=lambda: datetime.fromtimestamp(time.time()))
    environment.globals["undef"] = Undefined
    return environment


ENVIRONMENT = _environment()


class Variables(Mapping):
    """`layers` are pairs of a mapping and whether its values are templates, the strongest first."""

    def __init__(self, *layers):
        self.layers = layers

    def __getitem__(self, name):
        for values, are_templates in self.layers:
            if name in values:
                try:
                    return self.render(values[name]) if are_templates else values[name]
                except jinja2.UndefinedError as error:
                    return Undefined(str(error))
        return ENVIRONMENT.globals[name]

    def __contains__(self, name):
        return name in ENVIRONMENT.globals or any(name in values for values, _ in self.layers)

    def __iter__(self):
        return iter({name for values, _ in self.layers for name in values})

    def __len__(self):
        return len(list(iter(self)))

    def evaluate(self, expression):
        template = _compiled(f"{{% set result = {expression} %}}")
        context = template.new_context(self, shared=True)
        list(template.root_render_func(context))
        result = context.vars["result"]
        if isinstance(result, jinja2.Undefined):
            result._fail_with_undefined_error()
        return list(result) if isinstance(result, (Iterator, range)) else result

    def holds(self, conditions):
        listed = conditions if isinstance(conditions, list) else [conditions]
        return all(each if isinstance(each, bool) else self.evaluate(each) for each in listed)

    def render(self, value):
        if isinstance(value, dict):
            return {key: item for key in value if (item := self.render(value[key])) is not OMIT}
        if isinstance(value, list):
            return [self.render(item) for item in value]
        if not isinstance(value, str) or "{" not in value:
            return value
        if expression := _whole_expression(value):
            return self.evaluate(expression)
        template = _compiled(value)
        return "".join(template.root_render_func(template.new_context(self, shared=True)))


@functools.cache
def _whole_expression(text):
    """Such a template keeps its value's type. In it, Ansible takes a backslash as itself."""
    found = re.fullmatch(r"\{\{((?:(?!\{\{).)*)\}\}\n?", text, re.DOTALL)
    return found and found[1].replace("\\", "\\\\")


@functools.cache
def _compiled(text):
    return ENVIRONMENT.from_string(text)
