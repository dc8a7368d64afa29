"""Pickles that name a public class as users do, so that its module is free to move."""

from typing import Any, SupportsIndex

import bnpclass


class PickledByName:
    """Base of the classes that `bnpclass` exports. A user's subclass is pickled as usual."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        usual, name = super().__reduce_ex__(protocol), type(self).__name__
        if name in bnpclass.__all__ and getattr(bnpclass, name) is type(self):
            return bnpclass.new_instance, (name,), *usual[2:]
        return usual
