"""A set's card is that of a class, with a checkbox in each row."""

from pathlib import Path

from labelstore.kinds.classes.card import ClassCard
from labelstore.kinds.sets import set_members


class SetCard(ClassCard):
    template_folders = (Path(__file__).with_name("templates"), *ClassCard.template_folders)

    def spell(self, label: str) -> str:
        return ", ".join(set_members(label)) or "no class"
