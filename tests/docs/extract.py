"""Turn the C++ blocks of a Markdown page into one source file, whose errors point at the page.

The build does this for README.md and every page in docs/, so a block needs no mark but its ```cpp fence.

- A block that defines `main` is a whole program, and is compiled as it stands. A page may have one.
- Any other block is a fragment. Its includes, types, aliases and functions, which start in its first column,
  go to namespace scope. Its statements see, and may hide, the variables of the blocks above it.
- A name that a fragment uses and its page does not define is declared in assumed.h.

Two comments, which readers do not see, change that:

    <!-- not compiled: WHY -->   on the line before a fence, leaves that block out.
    <!-- one program -->         anywhere, makes the page's statements one `main`, with no assumed names.

To run a page's program too, add it to CMakeLists.txt and programs_test.cpp.
"""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

FENCE = re.compile(r"(?P<indent> *)(?P<fence>```+|~~~+) *(?P<language>\S*)")
NOT_COMPILED = re.compile(r"<!-- not compiled: \w.* -->")
ONE_PROGRAM = "<!-- one program -->"
MISSPELT_CPP = ("c", "c++", "cc", "cxx", "h", "hpp", "cpp")

COMMENT_OR_STRING = re.compile(r'//.*|"(?:\\.|[^"\\])*"')
DECLARATION = re.compile(r"(struct|class|enum|template|using|namespace)\b")
FUNCTION = re.compile(r"(?!else\b)[\w:][\w:<>,&* ]* [\w:]+\([^;]*\)[\w ]*\{")


class PageError(Exception):
    def __init__(self, number: int, problem: str) -> None:
        super().__init__(f"{number}: error: {problem}")


@dataclass
class Line:
    number: int
    text: str

    @property
    def code(self) -> str:
        return COMMENT_OR_STRING.sub("", self.text).strip()


@dataclass
class Fragment:
    includes: list[Line] = field(default_factory=list)
    declarations: list[Line] = field(default_factory=list)
    statements: list[Line] = field(default_factory=list)


def cpp_blocks(page: str) -> list[list[Line]]:
    """The blocks to compile. C++ under any other fence is an error, since it would go unchecked."""
    blocks = []
    lines = (Line(number, text) for number, text in enumerate(page.splitlines(), 1))
    previous = ""
    for line in lines:
        if opening := FENCE.match(line.text):
            block = []
            for inner in lines:
                if inner.text.strip() == opening["fence"]:
                    break
                block.append(Line(inner.number, inner.text.removeprefix(opening["indent"])))
            else:
                raise PageError(line.number, "this block is never closed")
            if NOT_COMPILED.fullmatch(previous.strip()):
                pass
            elif opening["language"] == "cpp":
                blocks.append(block)
            elif looks_like_cpp(opening["language"], block):
                raise PageError(line.number, "fence C++ with ```cpp, or mark it <!-- not compiled: WHY -->")
        previous = line.text
    return blocks


def looks_like_cpp(language: str, block: list[Line]) -> bool:
    return language.lower() in MISSPELT_CPP if language else any(line.code.endswith(");") for line in block)


def sort_lines(block: list[Line]) -> Fragment:
    fragment = Fragment()
    depth = 0
    is_declaring = False
    for line in block:
        if line.text.startswith("#include"):
            fragment.includes.append(line)
            continue
        if depth == 0 and (DECLARATION.match(line.text) or FUNCTION.match(line.text)):
            is_declaring = True
        (fragment.declarations if is_declaring else fragment.statements).append(line)
        depth += line.code.count("{") - line.code.count("}")
        if depth == 0 and line.code.endswith((";", "}")):
            is_declaring = False
    return fragment


def translate(name: str, page: str) -> str:
    """The source file for the text `page`, which errors will call `name`."""

    def located(lines: list[Line]) -> str:
        return "".join(f'#line {line.number} "{name}"\n{line.text}\n' for line in lines)

    program = ""
    fragments = []
    for block in cpp_blocks(page):
        if any(line.text.startswith("int main(") for line in block):
            program += located(block)
        else:
            fragments.append(sort_lines(block))
    if not fragments:
        return program

    includes = "".join(located(fragment.includes) for fragment in fragments)
    declarations = "".join(located(fragment.declarations) for fragment in fragments)
    statements = [located(fragment.statements) for fragment in fragments]
    if ONE_PROGRAM in page:
        return f"{program}{includes}{declarations}int main() {{\n{''.join(statements)}}}\n"

    namespace = re.sub(r"\W", "_", Path(name).stem.lower())
    scopes = "".join("{\n" + text for text in statements) + "}" * len(statements)
    # An unused inline function is checked, templates and all, but costs no code generation.
    return (
        f'{program}#include "docs/assumed.h"\n{includes}namespace docs::{namespace}_page {{\n'
        f"{declarations}inline void fragments() {scopes}\n}}\n"
    )


def main() -> None:
    name, output = sys.argv[1:]
    try:
        source = translate(name, Path(name).read_text(encoding="utf-8"))
    except PageError as error:
        sys.exit(f"{name}:{error}")
    Path(output).write_text(source, encoding="utf-8")


if __name__ == "__main__":
    main()
