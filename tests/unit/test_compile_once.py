import json
import subprocess
import sys
import zipfile

from lab.settings import CHECKOUT

SCRIPT = """
import inspect, json, sys
sys.path.insert(0, sys.argv[1])
from shipped import _compile_once
compiled = []
sys.addaudithook(lambda event, details: compiled.append(details[1]) if event == "compile" else None)
from shipped.subject import part
print(json.dumps([compiled, sys.modules["shipped.subject"].__file__, part.__file__, inspect.getsource(part)]))
"""


def test_a_shipped_file_is_compiled_once_and_keeps_its_name_and_source(tmp_path):
    payload = tmp_path / "payload.zip"
    with zipfile.ZipFile(payload, "w") as archive:
        archive.write(CHECKOUT / "plugins/module_utils/_compile_once.py", "shipped/_compile_once.py")
        archive.writestr("shipped/__init__.py", "")
        archive.writestr("shipped/subject/__init__.py", "")
        archive.writestr("shipped/subject/part.py", "COUNT = 8\n")
    compiled, package, module, source = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, payload]))
    assert (package, module) == (f"{payload}/shipped/subject/__init__.py", f"{payload}/shipped/subject/part.py")
    assert compiled.count(module) == 1
    assert source == "COUNT = 8\n"
