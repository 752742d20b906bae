import subprocess
import sys

import pytest


@pytest.mark.parametrize(("has_torch", "expected"), [(False, "True"), (True, "False")])
def test_final_collection_is_skipped_only_without_torch(has_torch, expected):
    code = f"""
import gc, sys
from askspan.system.shutdown import skip_final_collection
if {has_torch}:
    sys.modules["torch"] = None
initial_count = gc.get_freeze_count()
skip_final_collection()
print(gc.get_freeze_count() > initial_count)
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == expected
