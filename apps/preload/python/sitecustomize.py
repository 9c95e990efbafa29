"""Python imports this as it starts under `feedbench record`. It then imports the sitecustomize that this one hides.

Any Python that the job starts reads this file, so it has only the syntax of the oldest.
"""

import os
import sys

_ARCHIVE = os.path.dirname(__file__)

if sys.version_info[:2] >= (3, 8):  # noqa: UP036
    import _feedbench_hook

    _feedbench_hook.install()

sys.path[:] = [entry for entry in sys.path if entry != _ARCHIVE]
_first, _, _others = os.environ.get("PYTHONPATH", "").partition(":")
if _first == _ARCHIVE and _others:
    os.environ["PYTHONPATH"] = _others
elif _first == _ARCHIVE:
    del os.environ["PYTHONPATH"]

_this_module = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    # Python expects the module that it has imported to be there afterwards.
    sys.modules[__name__] = _this_module
    if getattr(error, "name", __name__) != __name__:
        raise
