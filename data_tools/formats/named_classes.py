"""Gives classes to labels that are names."""

from data_tools.classes import BACKGROUND, IGNORE, IGNORE_NAME, MAX_CLASSES
from data_tools.errors import InputError
from data_tools.formats.class_file import ClassFile
from data_tools.formats.labels import ClassMap, LabelCounts, listing


def decide_classes(counts: LabelCounts, class_file: ClassFile | None) -> ClassMap:
    """Classes from the class file, else the labels in alphabetical order after the background."""
    labels = {label for own in counts.values() for label in own} - {IGNORE_NAME}
    classes = class_file.names if class_file else tuple(sorted(labels - {BACKGROUND}))
    if BACKGROUND not in classes and (BACKGROUND in labels or len(classes) < 2):
        classes = (BACKGROUND, *classes)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"The label files use over {MAX_CLASSES} labels. Merge some.")
    ids = {name: index for index, name in enumerate(classes)} | {IGNORE_NAME: IGNORE}
    faults = {
        source: f"has labels that {class_file.path} does not list: {listing(unlisted)}. "
        "Add them to it, or rename them."
        for source, own in counts.items()
        if class_file and (unlisted := own.keys() - ids.keys())
    }
    return ClassMap(classes, ids, faults)
