"""A set's card has a row for each of its classes."""

from labelstore.kinds.classes.card import ClassCard


class SetCard(ClassCard):
    pass
