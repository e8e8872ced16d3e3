"""Write character_sets.cpp, by asking Hugging Face's tokenizers what it does with each character.

Needs tokenizers, and unicodedata2 for the newest Unicode. Run `./run lint --fix` on the result.
"""

from collections.abc import Callable
from pathlib import Path

import tokenizers
import unicodedata2
from tokenizers import normalizers, pre_tokenizers

CLEAN = normalizers.BertNormalizer(handle_chinese_chars=False, lowercase=False)
UNACCENT = normalizers.BertNormalizer(clean_text=False, handle_chinese_chars=False, strip_accents=True)
UNMARK = normalizers.StripAccents()
DECOMPOSE = normalizers.NFKD()
SPLIT = pre_tokenizers.BertPreTokenizer()

SETS: dict[str, Callable[[str], bool]] = {
    "marks": lambda c: not UNMARK.normalize_str(c),
    "nonspacing_marks": lambda c: not UNACCENT.normalize_str(c),
    "unwanted_characters": lambda c: not CLEAN.normalize_str(c),
    "punctuation": lambda c: len(SPLIT.pre_tokenize_str(f"a{c}a")) == 3,
    "late_composites": lambda c: DECOMPOSE.normalize_str(c) == c != unicodedata2.normalize("NFKD", c),
}


def bounds_of(is_member: Callable[[str], bool]) -> list[int]:
    """The code points at which membership changes."""
    bounds: list[int] = []
    for code in range(0x110000):
        inside = unicodedata2.category(chr(code)) not in ("Cn", "Cs") and is_member(chr(code))
        if inside != (len(bounds) % 2 == 1):
            bounds.append(code)
    return bounds


def definition(name: str) -> str:
    bounds = ", ".join(f"0x{code:X}" for code in bounds_of(SETS[name]))
    return f"""
CharacterSet {name}() {{
  static constexpr auto kBounds = std::to_array<int32_t>({{{bounds}}});
  return {{kBounds}};
}}
"""


def main() -> None:
    versions = f"tokenizers {tokenizers.__version__} and Unicode {unicodedata2.unidata_version}"
    source = f"""// Written by make_character_sets.py, from {versions}.
#include <weft/io/tokenizers/character_sets.h>

#include <array>

namespace weft::detail::tokenizers {{
{"".join(map(definition, SETS))}
}}  // namespace weft::detail::tokenizers
"""
    Path(__file__).with_name("character_sets.cpp").write_text(source)


if __name__ == "__main__":
    main()
