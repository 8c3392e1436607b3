"""See how GPU inference engines store tensors, and find out why yours is wrong.

>>> tl.round_trip((2, 3, 7, 5), "float16", "texture_2d").passed
True
"""

import lazy_loader

# __init__.pyi lists the public names. Each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
