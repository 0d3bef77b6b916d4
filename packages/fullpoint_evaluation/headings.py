"""How the keys of figures are shown."""

_WORDS = {
    "miou": "mIoU",
    "macc": "mAcc",
    "oa": "OA",
    "map25": "mAP@0.25",
    "map50": "mAP@0.5",
    "r11": "R11",
    "r40": "R40",
    "million": "M",
    "parameters": "params",
    "centimetres": "cm",
}


def heading_of(figure: str) -> str:
    _, is_class, name = figure.partition("/")
    return name if is_class else " ".join(_WORDS.get(word, word) for word in figure.split("_"))
