"""Takes the place of `threading` in the collection, so that its threads run on the simulated clock too."""

from __future__ import annotations

import math

from .scheduler import current


class Thread:
    def __init__(self, target, daemon):
        self._target = target

    def start(self):
        me = current()
        self._process = me.scheduler.spawn(me.machine, me.run, self._target)
        self._process.main, self._process.task = me.main, f"{me.task}, in a thread"
        me.main.threads.append(self._process)

    def join(self, timeout=math.inf):
        current().scheduler.join(self._process, timeout)


class Event:
    def __init__(self):
        self._is_set, self._waiters = False, []

    def set(self):
        self._is_set = True
        current().scheduler.notify(self._waiters)

    def wait(self, timeout=math.inf):
        if not self._is_set:
            current().scheduler.wait(self._waiters, timeout)
        return self._is_set


class Lock:
    def __init__(self):
        self._is_taken, self._waiters = False, []

    def __enter__(self):
        while self._is_taken:
            current().scheduler.wait(self._waiters)
        self._is_taken = True

    def __exit__(self, *_):
        self._is_taken = False
        current().scheduler.notify(self._waiters)
