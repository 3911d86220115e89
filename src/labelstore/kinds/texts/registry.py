"""The consensus methods for texts."""

from labelstore.kinds.texts.methods import TextMethod
from labelstore.plugins import Registry

METHODS: Registry[TextMethod] = Registry(
    "text_methods",
    "a method",
    {
        name: f"labelstore.kinds.texts.methods:{name.replace('-', '_').upper()}"
        for name in ("auto", "hrrasa", "majority", "medoid", "rasa", "rover", "rover-char")
    },
)
