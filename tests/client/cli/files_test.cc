// The three kinds of file that the command line reads beside a model: arrays, pictures and labels.
#include <gmock/gmock.h>
#include <stb/stb_image_write.h>

#include "client/cli/inputs/inputs.h"
#include "client/cli/inputs/npy.h"
#include "client/cli/labels/labels.h"
#include "client/cli/picture/picture.h"
#include "client/cli/results.h"
#include "hal/base/text.h"
#include "hal/model/elements.h"

namespace nnhal::cli {
namespace {

using std::string_literals::operator""s;  // NOLINT(misc-unused-using-decls): it is used.
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Pixels = std::vector<uint8_t>;
using Names = std::vector<std::string>;
using Values = std::vector<double>;

template <typename T>
std::string MessageOf(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}

Values ValuesOf(const Array& array) {
  Values values(array.info.element_count());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = LoadElement(ElementTypeOf(array.info.type), array.bytes.data(), i);
  }
  return values;
}

std::string NpyFile(char version, const std::string& header, const std::string& data) {
  const std::string length = {static_cast<char>(header.size()), 0, 0, 0};
  return "\x93NUMPY"s + version + '\0' + length.substr(0, version == 1 ? 2 : 4) + header + data;
}

std::string Header(const char* type, const char* order, const char* shape) {
  return Text("{'descr': '", type, "', 'fortran_order': ", order, ", 'shape': ", shape, ", }\n");
}

template <typename T>
NpyArray ArrayOf(ElementType type, const Dimensions& shape, const std::vector<T>& values) {
  return {type, shape, Array::Of<T>({}, values).bytes};
}

TEST(NpyTest, ReadsEveryFormOfOneArray) {
  const NpyArray expected = ArrayOf<int16_t>(ElementType::kInt16, {2, 3}, {1, 2, 3, 4, 5, 6});
  const std::string little = "\1\0\2\0\3\0\4\0\5\0\6\0"s;
  for (const std::string& file : {
           EncodeNpy(expected),
           NpyFile(2, Header("<i2", "False", "(2, 3)"), little),
           NpyFile(3, R"({"shape":(2,3),"fortran_order":False,"descr":"=i2"})", little),
           NpyFile(1, Header("<i2", "False", "(2L, 3L)"), little),
           NpyFile(1, Header(">i2", "True", "(2, 3)"), "\0\1\0\4\0\2\0\5\0\3\0\6"s),
       }) {
    const absl::StatusOr<NpyArray> array = DecodeNpy(file);
    ASSERT_TRUE(array.ok()) << array.status();
    EXPECT_EQ(array->type, expected.type);
    EXPECT_EQ(array->shape, expected.shape);
    EXPECT_EQ(array->bytes, expected.bytes);
  }
}

TEST(NpyTest, NamesTheFault) {
  const std::pair<std::string, const char*> cases[] = {
      {NpyFile(4, Header("<f4", "False", "()"), "1234"), "version must be 1 to 3, got 4"},
      {NpyFile(1, Header("<U8", "False", "()"), ""), "the NumPy type \"<U8\""},
      {NpyFile(1, "{'descr': [('x', '<f4')]}", ""), "found records"},
      {NpyFile(1, Header("<f4", "Maybe", "()"), ""), "no fortran_order"},
      {NpyFile(1, Header("<f4", "False", "3"), ""), "no shape"},
      {NpyFile(1, Header("<f4", "False", "(3, x)"), ""), "damaged shape"},
      {NpyFile(1, Header("<f4", "False", "(-1,)"), ""), "a dimension outside"},
      {NpyFile(1, Header("<f4", "False", "(99999, 99999)"), ""), "above the limit"},
      {NpyFile(1, Header("<f4", "False", "(2,)"), "1234"), "float32 [2] needs 8 bytes, got 4"},
  };
  for (const auto& [file, message] : cases) {
    EXPECT_THAT(MessageOf(DecodeNpy(file)), HasSubstr(message));
  }
  const std::string file = EncodeNpy(ArrayOf<float>(ElementType::kFloat32, {}, {1}));
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_FALSE(DecodeNpy(file.substr(0, size)).ok()) << size;
  }
}

TEST(InputsTest, ConvertsArraysWhoseValuesFit) {
  const auto convert = InputFromArray;
  const auto doubles = [](double value) {
    return ArrayOf<double>(ElementType::kFloat64, {}, {value});
  };
  const NpyArray longs = ArrayOf<int64_t>(ElementType::kInt64, {2}, {-1, 200});
  EXPECT_THAT(ValuesOf(*convert(doubles(0.1), Float32Tensor({1}))), ElementsAre(0.1F));
  EXPECT_THAT(ValuesOf(*convert(doubles(7), Uint8Tensor({1}, 2, 3))), ElementsAre(7));
  EXPECT_THAT(ValuesOf(*convert(longs, Int32Tensor({2}))), ElementsAre(-1, 200));
  EXPECT_EQ(convert(longs, Float32Tensor({0, 2}))->info, Float32Tensor({1, 2}));

  EXPECT_THAT(MessageOf(convert(doubles(1e39), Float32Tensor({1}))), HasSubstr("not fit float32"));
  EXPECT_THAT(MessageOf(convert(doubles(0.5), Uint8Tensor({1}, 1, 0))), HasSubstr("not fit uint8"));
  EXPECT_EQ(MessageOf(convert(longs, Int8Tensor({2}, 1, 0))),
            "element 1 is 200, which does not fit int8");
  EXPECT_EQ(MessageOf(convert(longs, Int32Tensor({2, 2}))),
            "wrong shape: expected int32 [2, 2], got int64 [2]");
  EXPECT_EQ(MessageOf(convert(ArrayOf<uint8_t>(ElementType::kUint8, {1}, {1}), Float32Tensor({1}))),
            "wrong type: expected float32 [1], got uint8 [1]");
}

TEST(InputsTest, KeepsEveryDigitOf64BitIntegers) {
  constexpr int64_t kOdd = (int64_t{1} << 60) + 1;
  const OperandInfo unsigned_input = {OperandType::kTensorUint64, {1}};
  const auto longs = [](int64_t value) {
    return ArrayOf<int64_t>(ElementType::kInt64, {1}, {value});
  };
  EXPECT_EQ(InputFromArray(longs(kOdd), Int64Tensor({1}))->values<int64_t>()[0], kOdd);
  EXPECT_EQ(InputFromArray(longs(kOdd), unsigned_input)->values<uint64_t>()[0], uint64_t{kOdd});
  EXPECT_EQ(MessageOf(InputFromArray(longs(kOdd), Int32Tensor({1}))),
            "element 0 is 1152921504606846977, which does not fit int32");
  EXPECT_THAT(MessageOf(InputFromArray(longs(-1), unsigned_input)), HasSubstr("not fit uint64"));
  EXPECT_THAT(MessageOf(InputFromArray(ArrayOf<double>(ElementType::kFloat64, {1}, {0x1p63}),
                                       Int64Tensor({1}))),
              HasSubstr("not fit int64"));
}

TEST(InputsTest, KeepsRankZeroAndEmptyArrays) {
  const OperandInfo scalar = Float32Tensor({}).WithExactShape({});
  const OperandInfo empty = Float32Tensor({}).WithExactShape({0, 2});
  const NpyArray one = ArrayOf<float>(ElementType::kFloat32, {}, {1});
  const NpyArray none = ArrayOf<float>(ElementType::kFloat32, {0, 2}, {});
  EXPECT_EQ(InputFromArray(one, scalar)->info, scalar);
  EXPECT_EQ(InputFromArray(none, empty)->info, empty);
  EXPECT_EQ(InputFromArray(none, Float32Tensor({0, 2}))->info, empty);
  EXPECT_EQ(MessageOf(InputFromArray(one, empty)),
            "wrong shape: expected float32 [0, 2], got float32 []");
}

void Append(void* file, void* bytes, int size) {
  static_cast<std::string*>(file)->append(static_cast<const char*>(bytes), size);
}

std::string Png(int width, int channels, const Pixels& pixels) {
  std::string file;
  const int height = static_cast<int>(pixels.size()) / width / channels;
  stbi_write_png_to_func(Append, &file, width, height, channels, pixels.data(), 0);
  return file;
}

TEST(PictureTest, FlattensColourAndTransparency) {
  const std::string file = Png(3, 4, {255, 0, 0, 255, /**/ 9, 9, 9, 0, /**/ 0, 0, 255, 51});
  EXPECT_EQ(DecodePicture(file, 3)->pixels, (Pixels{255, 0, 0, 255, 255, 255, 204, 204, 255}));
  EXPECT_EQ(DecodePicture(file, 1)->pixels, (Pixels{76, 255, 210}));
  EXPECT_EQ(DecodePicture(Png(1, 1, {7}), 3)->pixels, (Pixels{7, 7, 7}));
}

TEST(PictureTest, RefusesTruncatedAndHugeFiles) {
  Pixels pixels(9 * 9 * 3);
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = i * 37;
  std::string jpeg;
  std::string bmp;
  stbi_write_jpg_to_func(Append, &jpeg, 9, 9, 3, pixels.data(), 90);
  stbi_write_bmp_to_func(Append, &bmp, 9, 9, 3, pixels.data());
  for (const std::string& file : {jpeg, bmp, Png(9, 3, pixels)}) {
    const Pixels whole = DecodePicture(file, 3).value().pixels;
    for (size_t size = 0; size < file.size(); ++size) {
      const absl::StatusOr<Picture> part = DecodePicture(file.substr(0, size), 3);
      if (part.ok()) {
        ASSERT_EQ(part->pixels, whole) << size;  // A file's last bytes hold no pixels.
      } else {
        ASSERT_THAT(MessageOf(part), HasSubstr("truncated")) << size;
      }
    }
  }
  bmp[19] = bmp[23] = 0x7f;  // The second bytes of the width and height.
  EXPECT_THAT(MessageOf(DecodePicture(bmp, 3)), HasSubstr("above the limit"));
}

TEST(PictureTest, InterpolatesToGrowAndAveragesToShrink) {
  const Picture picture = {2, 2, 1, {0, 100, 200, 40}};
  EXPECT_EQ(Resize(picture, 2, 2)->pixels, picture.pixels);
  EXPECT_EQ(Resize(picture, 2, 4)->pixels, (Pixels{0, 25, 75, 100, 200, 160, 80, 40}));
  EXPECT_EQ(Resize({2, 2, 1, {0, 80, 200, 40}}, 4, 1)->pixels, (Pixels{40, 60, 100, 120}));
  Picture stripes = {1, 999, 1, Pixels(999)};
  for (size_t i = 1; i < stripes.pixels.size(); i += 3) stripes.pixels[i] = 240;
  EXPECT_EQ(Resize(stripes, 1, 3)->pixels, (Pixels{80, 80, 80}));
}

TEST(InputsTest, MapsPixelsToTheInput) {
  const std::string file = Png(2, 3, {0, 51, 255, /**/ 255, 102, 0});
  const Dimensions shape = {1, 1, 2, 3};
  const struct {
    OperandInfo input;
    std::vector<PixelRange> ranges;
    Values expected;
  } cases[] = {
      {Float32Tensor(shape), {}, {0, 0.2F, 1, 1, 0.4F, 0}},
      {Float32Tensor(shape), {{-5, 5}}, {-5, -3, 5, 5, -1, -5}},
      {Float32Tensor({1, 3, 1, 2}), {{-5, 5}, {0, 5}, {1, 2}}, {-5, 5, 1, 2, 2, 1}},
      {Uint8Tensor(shape, 0.3, 77), {}, {0, 51, 255, 255, 102, 0}},
      {{OperandType::kTensorUint8, shape}, {}, {0, 51, 255, 255, 102, 0}},
      {Int8Tensor(shape, 0.3, 7), {}, {-128, -77, 127, 127, -26, -128}},
      {Int8Tensor(shape, 0.5, 1), {{-50, 100}}, {-99, -39, 127, 127, 21, -99}},
      {Uint8Tensor({1, 3, 1, 2}, 1, 0), {}, {0, 255, 51, 102, 255, 0}},  // Channels first.
      {Uint8Tensor({1, 1, 2}, 1, 0), {}, {59, 136}},                     // Grey.
      {Uint8Tensor({0, 0, 0, 3}, 1, 0), {}, {0, 51, 255, 255, 102, 0}},
  };
  for (const auto& [input, ranges, expected] : cases) {
    EXPECT_EQ(ValuesOf(InputFromPicture(file, input, ranges).value()), expected) << input;
  }
  for (const OperandInfo& input : {Float32Tensor({1, 6}), Float32Tensor({2, 1, 2, 3}),
                                   Float32Tensor({1, 4, 4, 4}), Int32Tensor(shape)}) {
    EXPECT_THAT(MessageOf(InputFromPicture(file, input, {})), HasSubstr("a picture needs"));
  }
}

TEST(LabelsTest, ReadsEveryFormOfOneList) {
  for (const std::string& file : {
           "a\nb c\né\n"s,
           "\xef\xbb\xbf"
           "a\r\nb c\r\né"s,
           "a\rb c\ré\r"s,
           "\n a \n\nb c\t\n\né\n\n"s,
           "\xff\xfe"
           "a\0\n\0b\0 \0c\0\n\0\xe9\0"s,
           "0 a\n1  b c\n2\té\n"s,
           "2: é\n0:a\n1,b c\n"s,
           "1. a\n2. b c\n3. é\n"s,
           "index,mid,display_name\r\n0,/m/1,a\r\n1,\"x,y\",\"b c\"\r\n2,/m/3,é\r\n"s,
           "Class Name; ID\né; 3\na; 1\nb c; 2\n"s,
           "label\tcategory\n0\ta\n1\tb c\n2\té\n"s,
           "name,count\na,2\nb c,1\né,0\n"s,
           "nr,tier\n0,a\n1,b c\n2,é\n"s,
           ",0\n0,a\n1,b c\n2,é\n"s,
           "Label\na\nb c\né\n"s,
           "__background__\na\nb c\né\n"s,
       }) {
    EXPECT_EQ(Labels::Parse(file).value().For(3), (Names{"a", "b c", "é"})) << Quoted(file);
  }
}

TEST(LabelsTest, SettlesDoubtsByTheNumberOfClasses) {
  const struct {
    const char* file;
    std::optional<Names> three_classes;
  } cases[] = {
      {"a\n\nc\n", Names{"a", "", "c"}},
      {"0 a\n2 c\n", Names{"a", "", "c"}},
      {"2\n1\n0\n", Names{"2", "1", "0"}},
      {"1 euro\n2 euro\n5 euro\n", Names{"1 euro", "2 euro", "5 euro"}},
      {"name\nb\nc\n", Names{"name", "b", "c"}},
      {"a, A\nb, B\nc\n", Names{"a, A", "b, B", "c"}},
      {"id,name\n0,a, A\n1,\"b, \"\"B\"\"\"\n2,3\" c\n", Names{"a, A", "b, \"B\"", "3\" c"}},
      {"id,name\n1,a\n5,b\n9,c\n", Names{"a", "b", "c"}},
      {"a\nb\n", std::nullopt},
      {"a\nb\nc\nd\n", std::nullopt},
      {"0 a\n4000000000 b\n", std::nullopt},
  };
  for (const auto& [file, names] : cases) EXPECT_EQ(Labels::Parse(file)->For(3), names) << file;
}

TEST(LabelsTest, GivesImageNetsListItsBackground) {
  std::string plain;
  std::string indexed;
  for (int i = 0; i < 1000; ++i) {
    plain += Text("n", i, "\n");
    indexed += Text(i, " n", i, "\n");
  }
  for (const std::string& file : {plain, indexed}) {
    const Names names = Labels::Parse(file)->For(1001).value();
    EXPECT_EQ((Names{names[0], names[1], names[1000]}), (Names{"background", "n0", "n999"}));
  }
  EXPECT_EQ(Labels::Parse("dummy\n" + plain)->For(1000).value()[0], "n0");
  EXPECT_EQ(Labels::Parse(plain.replace(0, 2, "background"))->For(1001), std::nullopt);
}

TEST(LabelsTest, SaysWhyAListMayBeOffByOne) {
  const SourceOperand sources[] = {{}, {}};
  const Array outputs[] = {Array::Of<float>(Float32Tensor({9}), std::vector<float>(9)),
                           Array::Of<float>(Float32Tensor({3}), {1, 2, 3})};
  const auto message = [&](const char* file) {
    return MessageOf(NameClasses(*Labels::Parse(file), outputs, sources));
  };
  EXPECT_THAT(message("a\nb\n"),
              HasSubstr("output 1 is float32 [3]; if the model's class 0 is the background"));
  EXPECT_THAT(message("background\nb\n"), HasSubstr("one is missing"));
  EXPECT_THAT(message("Tier\na\nb\nc\n"), HasSubstr("if the first, \"Tier\", is a header"));
}

TEST(LabelsTest, NamesTheFault) {
  EXPECT_THAT(MessageOf(Labels::Parse("nr,en,de\n0,cat,Katze\n")),
              HasSubstr("no column is called"));
  EXPECT_THAT(MessageOf(Labels::Parse("id,name\n0,a\n1\n")), HasSubstr("the row \"1\" has 1"));
  EXPECT_THAT(MessageOf(Labels::Parse(" \r\n\n")), HasSubstr("only blank lines"));
  EXPECT_THAT(MessageOf(Labels::Parse("a\0b"s)), HasSubstr("binary data"));
  EXPECT_THAT(MessageOf(Labels::Parse("\xff\xfe!")), HasSubstr("not valid UTF-16"));
  EXPECT_THAT(MessageOf(Labels::Parse("<!DOCTYPE html>")), HasSubstr("found an HTML page"));
}

TEST(ResultsTest, RanksRealScoresAndEscapesLabels) {
  const SourceOperand source[] = {{}};
  const Labels labels = *Labels::Parse("猫\n\x1b[2J\nfox\n");
  const Array bytes[] = {Array::Of<uint8_t>(Uint8Tensor({1, 3}, 0.25, 1), {4, 2, 1})};
  EXPECT_EQ(ResultsText(bytes, source, *NameClasses(labels, bytes, source), 2),
            "  0.7500  猫 (0)\n  0.2500  \"\\x1b[2J\" (1)\n");
  const Array floats[] = {Array::Of<float>(Float32Tensor({2, 3}), {NAN, -2, -1, 3, 2, 1})};
  EXPECT_EQ(ResultsText(floats, source, *NameClasses(labels, floats, source), 1),
            "row 0:\n -1.0000  fox (2)\nrow 1:\n  3.0000  猫 (0)\n");
}

TEST(ResultsTest, SummarizesOutputsWithoutLabels) {
  const SourceOperand sources[] = {{"y"}, {}, {}, {}, {}};
  std::vector<int64_t> longs(9, INT64_MAX - 1);
  longs[3] += 1;
  longs[5] -= 1;
  const std::vector<float> nine = {1, 2, 3, 4, 14, 6, 7, 8, 9};
  const Array outputs[] = {Array::Of(Float32Tensor({1, 9}), nine),
                           Array::Of<int64_t>(Int64Tensor({}).WithExactShape({}), {INT64_MIN + 1}),
                           Array::Of(Float32Tensor({3, 3}), nine),
                           Array::Of(Int64Tensor({9}), longs),
                           Array{Float32Tensor({}).WithExactShape({0, 2})}};
  EXPECT_EQ(ResultsText(outputs, sources, ClassNames(5), 1),
            "output 0 \"y\": float32 [1, 9]\n 14.0000  index 4\n"
            "output 1: int64 scalar\n  -9223372036854775807\n"
            "output 2: float32 [3, 3]\n  min 1, max 14, mean 6\n"
            "output 3: int64 [9]\n"
            "  min 9223372036854775805, max 9223372036854775807, mean 9.22337e+18\n"
            "output 4: float32 [0, 2]\n  no values\n");
}

}  // namespace
}  // namespace nnhal::cli
