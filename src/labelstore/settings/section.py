"""The base of every table of labelstore.toml."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Each field's description becomes its comment in the file, and its line in the docs."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
