#include <weft/io/table.h>

#include <random>
#include <string>
#include <vector>

#include "io/files.h"
#include "support/matchers.h"

namespace weft {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Cells = std::vector<std::vector<std::string>>;

class ReadTable : public test::InTemporaryFolder {
 protected:
  io::Table read(std::string_view bytes,
                 const io::TableOptions& options = {.likely_names = {"text", "label"}}) {
    write(bytes);
    return io::load_table(file, options);
  }

  static Cells cells_of(const io::Table& table) {
    Cells cells(table.rows());
    for (int64_t row = 0; row < table.rows(); ++row) {
      for (int64_t column = 0; column < table.columns(); ++column)
        cells[row].push_back(table.at(row, column));
    }
    return cells;
  }
};

TEST_F(ReadTable, GivesOneResultHoweverTheFileWasSaved) {
  for (const std::string_view bytes : {
           "text,label\n\"café, €\",1\nb,0\n"sv,
           "\xEF\xBB\xBFtext,label\r\n\"café, €\",1\r\nb,0"sv,
           "text,label\r\"caf\xE9, \x80\",1\rb,0\r"sv,
           "text;label\ncafé, €;1\nb;0\n"sv,
           "text|label\ncafé, €|1\nb|0\n"sv,
           "sep=;\ntext;label\ncafé, €;1\nb;0\n"sv,
           "text\tlabel\ncafé, €\t1\nb\t0\n"sv,
           "\"text\"\t\"label\"\n\"café, €\"\t\"1\"\n\"b\"\t\"0\"\n"sv,
           "\ntext , label\n \"café, €\" , 1\n\n   \nb, 0\n,\n"sv,
           "text,label,,\n\"café, €\",1,,\nb,0,,\n,,,\n"sv,
           "Reviews,\n,\ntext,label\n\"café, €\",1\nb,0\n"sv,
           "Reviews, March\n\ntext,label\n\"café, €\",1\nb,0\n"sv,
           "# From: a, b\n# To: c\ntext,label\n\"café, €\",1\nb,0\n"sv,
           "{\"text\": \"caf\\u00e9, €\", \"label\": 1}\n\n{\"label\": \"0\", \"text\": \"b\"}"sv,
       }) {
    const io::Table table = read(bytes);
    EXPECT_THAT(table.names(), ElementsAre("text", "label")) << bytes;
    EXPECT_EQ(cells_of(table), (Cells{{"café, €", "1"}, {"b", "0"}})) << bytes;
  }
  EXPECT_EQ(cells_of(read("\xFF\xFE\xE9\0\t\0\x31\0\r\0\n\0"sv)), (Cells{{"é", "1"}}));
}

TEST_F(ReadTable, ReadsBackWhateverAWriterEncloses) {
  std::mt19937 random(1);
  constexpr std::string_view kLetters = "ab \",;\t\n|";
  for (int trial = 0; trial < 300; ++trial) {
    const char separator = ",;\t"[trial % 3];
    std::string bytes = detail::concat("text", separator, "label\n");
    Cells cells(1 + (random() % 5), {"x", "y"});
    for (std::vector<std::string>& row : cells) {
      for (std::string& cell : row) {
        for (size_t count = random() % 6; count > 0; --count) cell += kLetters[random() % kLetters.size()];
        bytes += '"';
        for (const char letter : cell) bytes.append(letter == '"' ? 2 : 1, letter);
        bytes += {'"', &cell == &row.back() ? '\n' : separator};
      }
    }
    EXPECT_EQ(cells_of(read(bytes, {.likely_names = {"text", "label"}, .quoted = true})), cells) << bytes;
  }
}

TEST_F(ReadTable, CountsLinesThroughTitlesBlanksAndQuotedNewlines) {
  const io::Table table = read("sep=,\nMy title\ntext,label\n\"a\r\nb\",1\n\nc,0\n");

  EXPECT_EQ(table.at(0, 0), "a\nb");
  EXPECT_EQ(table.line(0), 4);
  EXPECT_EQ(table.where(1), '"' + file.string() + "\": line 7");
  EXPECT_THAT(table.notes(), ElementsAre(HasSubstr("line 2 (\"My title\") is taken for a title")));
}

TEST_F(ReadTable, KeepsStrayQuotesInTabSeparatedText) {
  EXPECT_EQ(cells_of(read("\"so good\t1\n\"a\" b\t0\nbad\"\t0\n")),
            (Cells{{"\"so good", "1"}, {"\"a\" b", "0"}, {"bad\"", "0"}}));
  EXPECT_EQ(cells_of(read("\"a\nb\"\t1\n\"c \"\"d\"\"\"\t0\n")), (Cells{{"a\nb", "1"}, {"c \"d\"", "0"}}));
  EXPECT_EQ(cells_of(read("a 5\" disk,1\n")), (Cells{{"a 5\" disk", "1"}}));
}

TEST_F(ReadTable, AsksWhenAQuoteMaySwallowRows) {
  constexpr std::string_view kBytes = "\"so good\t1\nbad\"\t0\nfine\t1\n";

  EXPECT_THROW(read(kBytes), io::AmbiguousTable);
  EXPECT_ERROR(read(kBytes), "quote on line 1", "say whether cells are quoted");
  EXPECT_EQ(read(kBytes, {.quoted = false}).rows(), 3);
  EXPECT_EQ(read(kBytes, {.quoted = true}).rows(), 2);
}

TEST_F(ReadTable, TellsAHeaderFromAFirstRow) {
  EXPECT_THAT(read("phrase,stars\na,1\nb,5\n").names(), ElementsAre("phrase", "stars"));
  for (const char* bytes : {"a,1\nb,0\n", "a,pos\nb,neg\nc,pos\n", "a.wav,one\nb.wav,two\n",
                            "a,text\nb,image\nc,text\n", "a,1\ntext,0\n", "My title\n\na,1\nb,0\n"}) {
    const io::Table table = read(bytes);
    EXPECT_THAT(table.names(), IsEmpty()) << bytes;
    EXPECT_THAT(table.at(0, 0), testing::StartsWith("a")) << bytes;
  }
}

TEST_F(ReadTable, KnowsAHeaderAboveManyRowsOfFewClasses) {
  std::string rows;
  for (int row = 0; row < 20; ++row)
    rows += detail::concat(row % 2 == 0 ? "ham" : "spam", ",note ", row, '\n');

  EXPECT_THAT(read("v1,v2\n" + rows).names(), ElementsAre("v1", "v2"));
  EXPECT_THAT(read("v1,v2\n" + rows).notes(), ElementsAre(HasSubstr("is taken for the header")));
  EXPECT_EQ(read(rows).rows(), 20);
  EXPECT_THROW(read("rare,a note of a class that occurs once\n" + rows), io::AmbiguousTable);
}

TEST_F(ReadTable, SaysWhyAFileIsAmbiguousAndTakesTheAnswer) {
  EXPECT_ERROR(read("a,pos\nb,neg\n"), "line 1", "a header or the first row");
  EXPECT_EQ(read("a,pos\nb,neg\n", {.header = false}).rows(), 2);
  EXPECT_EQ(read("a,pos\nb,neg\n", {.header = true}).rows(), 1);
  EXPECT_EQ(read("a,pos\nb,neg\n", {.likely_values = {"pos"}}).rows(), 2);

  EXPECT_ERROR(read("a, b;1\nc, d;0\n"), "',' and ';'", "sep=;");
  EXPECT_EQ(read("a, b;1\nc, d;0\n", {.separator = ';'}).at(1, 0), "c, d");

  EXPECT_ERROR(read("no label\na\t1\nb\t0\n"), "line 1", "a title or a row");
  EXPECT_ERROR(read("one that lost its label in some way,?\nb,0\n"), "line 1", "a header or the first row");
  EXPECT_ERROR(read("a,1\ntext,label\nb,0\n"), "line 2", "line 1", "looks like a row");
  EXPECT_ERROR(read("0,1\na,1\nb,0\n"), "a header or the first row");
}

TEST_F(ReadTable, NamesTheLineThatDoesNotFit) {
  EXPECT_ERROR(read("text,label\na,1\nb, c,0\n"), file.string(), "line 3", "3 cells", "quotes");
  EXPECT_ERROR(read("text,label\na,1\nb\nc,0\n"), "line 3", "only 1 of");
  EXPECT_ERROR(read("text,label\na,1\n\"b,0\nc,1\n"), "line 3", "never closed");
  EXPECT_ERROR(read("text,label\n\"a\" b,1\n"), "line 2", "double each quote");
  EXPECT_ERROR(read("text,label\na,1\ntext,label\nb,0\n"), "line 3", "repeats the header");
}

TEST_F(ReadTable, RefusesWhatIsNoTable) {
  EXPECT_ERROR(io::load_table(folder / "none.csv"), "none.csv", "No such file");
  EXPECT_ERROR(read(" \n\n"), "it is empty");
  EXPECT_ERROR(read("text,label\n"), "no rows");
  EXPECT_ERROR(read("PK\3\4\0\0"sv), "NUL", "workbooks");
  EXPECT_ERROR(read("é,1\n\xE9,0\n"), "line 2", "another encoding");
  EXPECT_ERROR(read("a,1\n\xEF\xF0\xE8\xE2\xE5\xF2,0\n"), "line 2", "neither UTF-8 nor Windows-1252");
  EXPECT_ERROR(read("\xFF\xFEx\0\n\0\x3D\xD8"sv), "line 2", "damaged");
}

TEST_F(ReadTable, JsonLinesMayDifferInTheirKeys) {
  const io::Table table = read("{\"b\": null, \"a\": [1, {\"c\": 2}]}\n{\"c\": true, \"b\": 1.5}\n");

  EXPECT_THAT(table.names(), ElementsAre("b", "a", "c"));
  EXPECT_EQ(cells_of(table), (Cells{{"", "[1,{\"c\":2}]", ""}, {"1.5", "", "true"}}));
}

TEST_F(ReadTable, RefusesBrokenAndBoundlessJson) {
  EXPECT_ERROR(read("{\"a\": 1}\n{\"a\": 1,}\n"), "line 2", "not valid JSON");
  EXPECT_ERROR(read("{\"a\": 1}\n[1]\n"), "line 2", "array");
  EXPECT_ERROR(read("[\n {\"a\": 1}\n]"), "one JSON array");
  EXPECT_ERROR(read("{\"a\": 1, \"a\": 2}"), "\"a\" twice");
  EXPECT_ERROR(read("{\"a\": 1e999}"), "line 1", "overflow");
  EXPECT_ERROR(read("{\"a\": " + std::string(100'000, '[')), "64 deep");
  std::string new_keys;
  for (int key = 0; key < 2000; ++key) new_keys += detail::concat("{\"", key, "\": 0}\n");
  EXPECT_ERROR(read(new_keys), "different keys");
}

TEST_F(ReadTable, AFileLargerThanMemoryIsRefusedUnread) {
  write("");
  std::filesystem::resize_file(file, int64_t{1} << 43);  // sparse, so it takes no room on the disk
  EXPECT_ERROR(io::load_table(file), "8796093022208 bytes of memory");
}

// At these sizes, work that grew with their square would take minutes.
TEST_F(ReadTable, LongListsAndRaggedRowsTakeLinearTime) {
  const auto repeated = [](std::string_view text) { return detail::join(std::vector(200'000, text), ""); };
  EXPECT_EQ(read("{\"a\": [" + repeated("{},") + "0]}").at(0, 0), '[' + repeated("{},") + "0]");
  EXPECT_ERROR(read(repeated("text,") + repeated("\n1,2")), "line 2", "only 2 of the table's 200000");
  EXPECT_ERROR(read(repeated("name,") + repeated("\n1,2"), {}), "line 2", "only 2 of the table's 200000");
}

TEST_F(ReadTable, FindsColumnsByNameOrPosition) {
  const io::Table table = read("File Name,3,x,x\na,b,c,d\n", {.likely_names = {"file_name"}});

  EXPECT_EQ(table.column("file_name"), 0);
  EXPECT_EQ(table.column("3"), 1);
  EXPECT_EQ(table.column("4"), 3);
  EXPECT_EQ(table.find_column("y"), std::nullopt);
  EXPECT_ERROR(table.column("0"), "no column \"0\"", "1 \"File Name\", 2 \"3\"");
  EXPECT_ERROR(table.column("x"), "columns 3 and 4");
  EXPECT_ERROR(table.at(1, 0), "no cell (1, 0)");
}

}  // namespace
}  // namespace weft
