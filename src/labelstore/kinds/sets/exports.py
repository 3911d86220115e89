"""Labels of this kind in exports."""

from dataclasses import dataclass

from labelstore.protocols.kind import Kind


@dataclass(frozen=True)
class SetExports:
    kind: Kind
