"""The label values with a special meaning in a training mask."""

# The label of the pixels that losses and metrics ignore, as in mmseg.
IGNORE_INDEX = 255
# The label of all pixels of a frame that shows a polyp but has no mask.
WEAK_POSITIVE_INDEX = 254
