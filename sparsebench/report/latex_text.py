"""Any text as LaTeX that needs no package, and how wide it will be."""

import re
import unicodedata

_SYMBOLS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: "{" + character + "}" for character in "[]*`'"},  # after a row's end, or in a ligature
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"\~{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "±": r"$\pm$",
    "†": r"\dag{}",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{MICRO SIGN}": r"$\mu$",
    **{character: character for character in "ßæÆøØœŒłŁ°²³£€§\N{EN DASH}\N{EM DASH}"},
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_GREEK_CAPITALS = "GAMMA|DELTA|THETA|LAMDA|XI|PI|SIGMA|PHI|PSI|OMEGA"
_GREEK = re.compile(f"GREEK SMALL LETTER (?!OMICRON)([A-Z]+)|GREEK CAPITAL LETTER ({_GREEK_CAPITALS})")
# In ems of Computer Modern, rounded up within each class of characters.
_WIDTHS = {
    **dict.fromkeys("il.,:;!'`|[]", 0.28),
    **dict.fromkeys(" -fj", 0.34),
    **dict.fromkeys("rst()I", 0.4),
    **dict.fromkeys("cez†", 0.45),
    **dict.fromkeys("0123456789ago$*/\\{}^~_", 0.5),
    **dict.fromkeys('bdhknpquvxy"', 0.56),
    **dict.fromkeys("mM%#", 0.92),
    "W": 1.03,
}
_WIDE = 0.8


def width(text: str) -> float:
    """An upper bound on its width in ems."""
    total = 0.0
    for character in text:
        if character.isascii():
            total += _WIDTHS.get(character, _WIDE)
        else:
            total += _WIDTHS.get(character, 6.0 if "U+" in _escape_character(character) else 1.03)
    return total


def escape(text: str, room: float = float("inf")) -> str:
    """LaTeX that prints the text. A word wider than `room` ems may break between its characters."""
    words = []
    for word in unicodedata.normalize("NFC", text).split(" "):
        joint = r"\allowbreak{}" if width(word) > room else ""
        words.append(joint.join(map(_escape_character, word)))
    return re.sub("-(?=-)", "-{}", " ".join(words))


def _escape_character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    greek = _GREEK.fullmatch(unicodedata.name(character, ""))
    if greek and "\u0391" <= character <= "\u03c9":
        name = greek[1].lower() if greek[1] else greek[2].capitalize()
        return f"$\\{name.replace('amda', 'ambda')}$"
    return f"{{[U+{ord(character):04X}]}}"  # pdflatex has no glyph for it, and would stop
