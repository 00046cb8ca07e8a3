"""Learn what a person wants from how they act, and ask the question most worth asking.

The public names are listed in ``__init__.pyi``. Each loads on first use, so that importing
askwise is instant and the exact path never pays for PyMC.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
