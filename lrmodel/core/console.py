"""Text that the console can print, whatever its encoding."""

import codecs
import sys
import unicodedata

SPELL_OUT = "lrmodel.spell_out"  # the name of the handler for encoding errors
_SPELLINGS = {
    "≥": ">=", "≤": "<=", "≠": "!=", "⪰": ">>", "⪯": "<<", "≈": "~", "−": "-", "×": "x", "·": "*", "‖": "||",
    "½": "1/2", "²": "^2", "√": "sqrt", "∞": "inf", "Σ": "sum", "λ": "lambda", "ᴴ": "^H", "ᵀ": "^T",
    "⟨": "<", "⟩": ">", "─": "-", "→": "->",
}  # fmt: skip


def printable(text: str) -> str:
    """The text, with each character that standard output cannot encode spelt out in ASCII."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, SPELL_OUT).decode(encoding)


def _spelt(character: str) -> str:
    """A symbol or a Greek letter in ASCII. Any other character loses its accents, or is escaped."""
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    name = unicodedata.name(character, "")
    if name.startswith("GREEK") and " LETTER " in name:
        letter = name.split(" LETTER ")[1].split()[0]
        return letter.capitalize() if "CAPITAL" in name else letter.lower()
    plain = unicodedata.normalize("NFKD", character).encode("ascii", "ignore")
    return (plain or character.encode("ascii", "backslashreplace")).decode()


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    return _spelt(error.object[error.start]), error.start + 1


codecs.register_error(SPELL_OUT, _spell_out)
