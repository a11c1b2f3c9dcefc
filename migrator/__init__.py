"""Hand live infrastructure from one tool to another, by ordered and resumable playbooks.

The names in `__init__.pyi`, `migrator.sdk` and `migrator.sandbox` are the public API. Those here are imported on first
use, so that the command line starts quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
