"""Seeded names in several scripts, as people type them."""

import random

LETTERS = {
    "latin": "abcdefghijklmnopqrstuvwxy",
    "persian": "ابپتجچخدرزسشفقکگلمنوهی",
    "cyrillic": "абвгдежзиклмнопрстуя",
    "greek": "αβγδεζηθικλμνξπρστω",
    "german": "abdeghilmnorstäöüß",
}
ALIKE = ["Il1|!i", "0oOоο", "4a@Aа", "3eEе", "5s$S", "7t+", "._- ", "یيى", "کك", "σς", "1۱١"]
STRAYS = ["\u200c", "\u200f", "\u0301", "\u0640", "İ", "ẞ", "ﬁ", "Ａ", "😀", "\xa0", "'", "’"]

DOCUMENT = {
    "preset": "handle",
    "languages": ["en", "fa", "ru", "el", "de"],
    "reserved": ["acme*", "*_bot", "*secret*", "mod*team", "مدیر", "админ*"],
    "blocked": ["toad", "swamp rat", "وزغ", "жаба"],
    "blocked_anywhere": ["newt"],
    "allowed": ["newton"],
    "patterns": [{"pattern": "[^0-9].*", "message": {"en": "No digit first.", "fa": "عدد نه."}}],
}
LISTED = [
    *["admin", "acme.x", "my_bot", "topsecrets", "mod.a.team", "toad", "swamp.rat", "mr.toad9"],
    *["newt", "newton", "toaaad", "XToadKing", "neeewt", "مدیر", "وزغ.سبز", "админ1", "жаба"],
]


def word(rng: random.Random, script: str | None = None) -> str:
    letters = LETTERS[script or rng.choice(list(LETTERS))]
    return "".join(rng.choices(letters, k=rng.randint(6, 11)))


def vary(rng: random.Random, name: str) -> str:
    """Respells a name in ways that one key or another takes for the same."""
    for _ in range(rng.randint(0, 3)):
        at = rng.randrange(len(name))
        alike = next((group for group in ALIKE if name[at] in group), name[at].swapcase())
        name = rng.choice(
            [
                name.upper(),
                name.lower(),
                name.replace("m", "rn"),
                name.replace("rn", "m"),
                name[:at] + name[at] * 2 + name[at:],
                name[:at] + rng.choice(alike) + name[at + 1 :],
                name[:at] + rng.choice("._-") + name[at:],
                name[:at] + chr(rng.randrange(1, 128)) + name[at:],
                name[:at] + rng.choice(STRAYS) + name[at:],
                name + rng.choice(["1", "z", "é", " ", "\n", "..", ".x", "۸۲", "x" * 9]),
                rng.choice(["9", "x.", "_", "x", " ", "@"]) + name,
            ]
        )
    return name
