"""Gives extract.py small pages, and its output to the compiler that the first argument names."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from extract import PageError, translate

COMPILER = sys.argv[1]


def errors_in(page: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "docs").mkdir()
        Path(folder, "docs", "assumed.h").write_text("namespace docs { extern int assumed; }\n")
        command = [COMPILER, "-std=c++20", "-fsyntax-only", f"-I{folder}", "-x", "c++", "-"]
        source = translate("docs/a-page.md", page)
        return subprocess.run(command, input=source, capture_output=True, text=True, check=False).stderr


def block(*lines: str, language: str = "cpp") -> str:
    return "\n".join([f"```{language}", *lines, "```", ""])


class Extraction(unittest.TestCase):
    def test_fragments_see_and_may_hide_earlier_names(self) -> None:
        first = block(
            "#include <climits>", "int a = assumed + INT_MAX;", "struct Box {  // }", "  int b;", "};"
        )
        second = block("template <class T>", "T twice(T t) { return 2 * t; }", "Box box{twice(a)};")
        third = block(
            "int half(int n) {", "  return n / 2;", "}", "if (box.b) {", "}", "long a = half(box.b);"
        )
        self.assertEqual(errors_in(first + second + third), "")

    def test_an_error_names_its_line_in_the_page(self) -> None:
        page = "# Title\n\n" + block("int a = 1;", "struct Box { Absent b; };", "a = unknown;")
        self.assertRegex(errors_in(page), r"(?s)docs/a-page.md:5:.*Absent.*docs/a-page.md:6:.*unknown")

    def test_a_block_in_a_list_is_compiled(self) -> None:
        self.assertIn("unknown", errors_in("- Item\n  ```cpp\n  unknown();\n  ```\n"))

    def test_templates_are_instantiated(self) -> None:
        self.assertIn(
            "absent", errors_in(block("template <class T> void use(T t) { t.absent(); }", "use(1);"))
        )

    def test_programs_assume_nothing(self) -> None:
        self.assertIn(
            "a-page.md:2:", errors_in(block("int main() { return docs::assumed; }") + block("int a;"))
        )
        self.assertIn("a-page.md:3:", errors_in("<!-- one program -->\n" + block("int a = docs::assumed;")))

    def test_leaving_a_block_out_takes_a_reason(self) -> None:
        self.assertEqual(errors_in("<!-- not compiled: it shows a mistake -->\n" + block("unknown();")), "")
        self.assertIn("unknown", errors_in("<!-- not compiled: -->\n" + block("unknown();")))

    def test_cpp_cannot_hide_under_another_fence(self) -> None:
        for page in (block("f();", language="C++"), block("f();", language=""), "```cpp\nf();\n"):
            with self.assertRaisesRegex(PageError, "^1: error"):
                translate("page.md", page)
        self.assertEqual(translate("page.md", block("f();", language="text")), "")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
