import runpy

from lab.settings import CHECKOUT
from tests.support.stored import FOLDER


def files_read_by(module):
    for name, test in runpy.run_path(str(module)).items():
        for mark in getattr(test, "pytestmark", ()) if name.startswith("test_") else ():
            if mark.name == "parametrize" and mark.args[0] == "file":
                yield from mark.args[1]
            elif mark.name == "parametrize" and mark.args[0] == ("file", "expected"):
                yield from (file for file, _ in mark.args[1])


def test_each_stored_file_of_1_2_0_is_read_by_a_test():
    modules = [*CHECKOUT.glob("tests/unit/stored/*.py"), CHECKOUT / "tests/integration/cloud/test_release_1_2_0.py"]
    read = {file for module in modules for file in files_read_by(module)}
    assert {file for file in FOLDER.rglob("*") if file.is_file()} - {FOLDER / "README.md"} == read
