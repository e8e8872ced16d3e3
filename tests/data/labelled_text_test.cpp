#include <weft/io/labelled_text.h>

#include "io/files.h"
#include "support/matchers.h"

namespace weft {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class ReadLabelledText : public test::InTemporaryFolder {
 protected:
  io::LabelledText read(std::string_view bytes, const io::LabelledTextOptions& options = {}) {
    write(bytes);
    return io::load_labelled_text(file, options);
  }

  io::LabelledText read_unlabelled(const char* name, std::string_view bytes) {
    std::ofstream(folder / name) << bytes;
    return io::load_unlabelled_text(folder / name);
  }
};

TEST_F(ReadLabelledText, FindsTheColumnsByNameOrByWhatTheyHold) {
  for (const char* bytes : {
           "good\tpos\nbad\tneg\nfine\tpos\n",
           "pos,good\nneg,bad\npos,fine\n",
           ",good,pos\n,bad,neg\n,fine,pos\n",
           ",Sentiment,Review\n0,pos,good\n1,neg,bad\n2,pos,fine\n",
           "id,phrase,label\n7,good,pos\n8,bad,neg\n9,fine,pos\n",
           "text,comment,label,category\ngood,a,pos,x\nbad,b,neg,y\nfine,c, pos ,z\n",
           R"({"text": "good", "label": "pos"}
              {"text": "bad", "label": "neg", "id": 4}
              {"text": "fine", "label": "pos"})",
       }) {
    const io::LabelledText text = read(bytes);
    EXPECT_THAT(text.texts, ElementsAre("good", "bad", "fine")) << bytes;
    EXPECT_THAT(text.pairs, IsEmpty()) << bytes;
    EXPECT_THAT(text.classes, ElementsAre("neg", "pos")) << bytes;
    EXPECT_THAT(text.labels, ElementsAre(1, 0, 1)) << bytes;
  }
}

TEST_F(ReadLabelledText, SortsNumbersByValueAndJoinsTheirSpellings) {
  const io::LabelledText text = read("a,10\nb,2.0\nc,-1\nd,+2\ne,1e1\n");

  EXPECT_THAT(text.classes, ElementsAre("-1", "2", "10"));
  EXPECT_THAT(text.labels, ElementsAre(2, 1, 0, 1, 2));
  EXPECT_THAT(text.notes, ElementsAre(HasSubstr("line 3 is the only one with the label \"-1\"")));
  EXPECT_THAT(read("text,label\na,ne\u0301g\nb,nég\n").classes, ElementsAre("nég"));
}

TEST_F(ReadLabelledText, NumbersLabelsAsTheTrainingFileDid) {
  const io::LabelledTextOptions options{.classes = {"sport", "art", "news"}};

  EXPECT_THAT(read("a long text,news\nanother text,sport\n", options).labels, ElementsAre(2, 0));
  EXPECT_ERROR(read("text,label\na,art\nb,food\n", options), file.string(), "line 3", "\"food\"",
               "\"sport\"");
  EXPECT_ERROR(read("a,1\n", {.classes = {"1", "1.0"}}), "twice");
}

TEST_F(ReadLabelledText, ReadsPairs) {
  const io::LabelledText named = read("label\thypothesis\tpremise\nyes\tb\ta\n");
  const io::LabelledText chosen = read("1,a,b\n", {.text_column = "2", .pair_column = "3"});

  for (const io::LabelledText& text : {named, chosen}) {
    EXPECT_THAT(text.texts, ElementsAre("a"));
    EXPECT_THAT(text.pairs, ElementsAre("b"));
  }
  EXPECT_THAT(named.lines, ElementsAre(2));
}

TEST_F(ReadLabelledText, AsksWhichColumnsAreMeant) {
  EXPECT_THROW(read("7,good,1\n8,bad,0\n"), io::AmbiguousTable);
  EXPECT_ERROR(read("7,good,1\n8,bad,0\n"), "1 \"7\", 2 \"good\", 3 \"1\"", "name or position");
  EXPECT_ERROR(read("text,class,category\na,b,c\n"), "holds the label");
  EXPECT_ERROR(read("one\ntwo\n"), "too few columns");
  EXPECT_ERROR(read("a,1\n", {.text_column = "1", .label_column = "1"}), "chosen twice");
  std::string numbered = "id,text\n";
  for (int row = 0; row < 30; ++row) numbered += detail::concat(row, ",words\n");
  EXPECT_ERROR(read(numbered), "holds the label");

  EXPECT_THAT(read("Body,Mood,Who\na,glad,me\n", {.text_column = "body", .label_column = "mood"}).classes,
              ElementsAre("glad"));
}

TEST_F(ReadLabelledText, NamesTheLineOfABadRow) {
  EXPECT_ERROR(read("text,label\na,1\nb,\n"), "line 3 has no label");
  EXPECT_ERROR(read("text,label\na,1\nb,NaN\n"), "line 3 has no label");
  EXPECT_ERROR(read(R"({"text": "a", "label": []})"), "line 1 has no label");
  EXPECT_ERROR(read("text,label\na,1\n,0\n"), "line 3 has no text in column \"text\"");
  EXPECT_ERROR(read("text,label\na,1\nb,0.4\n"), "line 3", "a score");
  EXPECT_ERROR(read("text,label\na,pos\nb,POS.\n"), "line 3", "\"POS.\"", "line 2", "\"pos\"");
  EXPECT_ERROR(read(R"({"text": "a", "label": [1, 2]})"), "line 1", "a list of labels");
}

TEST_F(ReadLabelledText, TakesNaForAGapAmongNumbersAndForAClassAmongWords) {
  EXPECT_ERROR(read("text,label\na,0\nb,NA\nc,1\n"), "line 3 has no label", "\"NA\"");
  EXPECT_THAT(read("text,label\na,EU\nb,NA\n").classes, ElementsAre("EU", "NA"));
}

TEST_F(ReadLabelledText, ReadsTextsThatHaveNoLabels) {
  EXPECT_THAT(read_unlabelled("a.txt", "one, two\n\"three\", four\n").texts,
              ElementsAre("one, two", "\"three\", four"));
  EXPECT_THAT(read_unlabelled("a.txt", "a\tb\n").pairs, ElementsAre("b"));
  EXPECT_THAT(read_unlabelled("a.csv", "id,text\n1,\"a, b\"\n").texts, ElementsAre("a, b"));
  EXPECT_THAT(read_unlabelled("a.csv", "text\n\"a, b\"\nc\n").texts, ElementsAre("a, b", "c"));
  EXPECT_THAT(read_unlabelled("a.tsv", "a\t1\nb\t0\n").texts, ElementsAre("a", "b"));
}

}  // namespace
}  // namespace weft
