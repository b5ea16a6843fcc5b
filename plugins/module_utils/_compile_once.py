"""Imported first by the modules that load most of our code, to halve the time that Python spends compiling it.

Ansible ships a module as a zip of sources, and zipimport compiles each twice: to learn its file name, and to run it.
"""

from __future__ import annotations

import os
import sys
import zipimport


class SourceImporter(zipimport.zipimporter):
    def get_filename(self, fullname: str) -> str:
        path = os.path.join(self.archive, self.prefix, fullname.rpartition(".")[2])
        return os.path.join(path, "__init__.py") if self.is_package(fullname) else f"{path}.py"


# Not on the controller, where we are in no zip.
if isinstance(sys.modules[__name__].__loader__, zipimport.zipimporter):
    sys.path_hooks.insert(0, SourceImporter)
