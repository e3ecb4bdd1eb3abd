#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "image/transforms/view.h"
#include "support/errors.h"

namespace resnet {
namespace {

using testing::ElementsAre;

Image noise(ImageShape shape) {
  Image image(shape);
  Random random({7});
  std::generate_n(image.row(0), shape.values(), [&] { return random.below(256); });
  return image;
}

bool same_pixels(const Image& a, const Image& b) {
  bool same = a.shape() == b.shape();
  for (int y = 0; same && y < a.height(); ++y)
    same = std::equal(a.row(y), a.row(y) + a.row_bytes(), b.row(y));
  return same;
}

std::vector<float> rendered(const Image& image, const View& view) {
  const Preprocessing floats = {.channels = image.channels(), .filter = Filter::LegacyBilinear};
  std::vector<float> values(int64_t{view.height} * view.width * image.channels());
  render(image, view, floats, std::as_writable_bytes(std::span(values)));
  return values;
}

TEST(Views, OfEvaluationAreThoseOfTheOriginals) {
  EXPECT_EQ(evaluation_view({375, 500}, tpu_preprocessing()).region, (Rect{24, 86, 328, 328}));
  const View official = evaluation_view({375, 500}, official_preprocessing());
  EXPECT_THAT((std::vector{official.resized_height, official.resized_width, official.top, official.left}),
              ElementsAre(256, 341, 16, 58));
  for (int side : {41, 47, 55, 61, 82})
    EXPECT_EQ(evaluation_view({side, 100}, official_preprocessing()).resized_height, 255) << side;
}

TEST(Resize, TheLegacyFilterHasNoHalfPixelOffsetSoTheFlipsOrderMatters) {
  Image image({1, 2, 1});
  image.row(0)[0] = 0;
  image.row(0)[1] = 10;
  View view = whole_view(image.shape(), 1, 4);
  view.filter = Filter::LegacyBilinear;
  EXPECT_THAT(rendered(image, view), ElementsAre(0, 5, 10, 10));
  view.flip = View::Flip::AfterResize;
  EXPECT_THAT(rendered(image, view), ElementsAre(10, 10, 5, 0));
  view.flip = View::Flip::BeforeResize;
  EXPECT_THAT(rendered(image, view), ElementsAre(10, 5, 0, 0));
}

TEST(Resize, AShiftUncoversBlackOrAMirrorImage) {
  Image image({1, 4, 1});
  for (int x = 0; x < 4; ++x) image.row(0)[x] = x + 1;
  View view = whole_view(image.shape(), 1, 4);
  view.filter = Filter::LegacyBilinear;
  view.left = -2;
  EXPECT_THAT(rendered(image, view), ElementsAre(0, 0, 1, 2));
  view.reflect = true;
  EXPECT_THAT(rendered(image, view), ElementsAre(3, 2, 1, 2));
}

TEST(Jpeg, ARegionEqualsThatPartOfTheWhole) {
  const std::string file = encode_jpeg(noise({75, 101, 3}), 90);
  const Image whole = decode_image(file);
  Random random({1});
  for (int trial = 0; trial < 50; ++trial) {
    Rect region = {static_cast<int>(random.below(75)), static_cast<int>(random.below(101))};
    region.height = 1 + static_cast<int>(random.below(75 - region.top));
    region.width = 1 + static_cast<int>(random.below(101 - region.left));
    EXPECT_TRUE(same_pixels(decode_image(file, {.region = region}), whole.crop(region))) << trial;
  }
}

TEST(Jpeg, AFileCutInItsPixelsIsRefusedWhateverTheRegion) {
  const std::string file = encode_jpeg(noise({40, 40, 3}), 90);
  for (size_t size = 0; size + 20 < file.size(); size += 13)
    EXPECT_THROW(decode_image(file.substr(0, size), {.region = Rect{0, 0, 4, 4}}), BadImage) << size;
}

TEST(Jpeg, PixelsMissingBeforeTheEndMarkerAreNeverMadeUp) {
  const std::string file = encode_jpeg(noise({40, 40, 3}), 90);
  for (size_t missing = 2; missing < 1000; missing += 37)
    EXPECT_THROW(decode_image(file.substr(0, file.size() - 2 - missing) + "\xFF\xD9"), BadImage) << missing;
}

// Under AddressSanitizer, this is the check that no damage makes the decoder leave its buffers.
TEST(Jpeg, AChangedByteGivesAnImageOrBadImage) {
  const std::string file = encode_jpeg(noise({24, 24, 3}), 90);
  int refused = 0;
  for (size_t place = 2; place < file.size(); ++place) {
    for (const int change : {1, 0x10, 0xFF}) {
      std::string damaged = file;
      damaged[place] = static_cast<char>(damaged[place] ^ change);
      try {
        EXPECT_GT(decode_image(damaged).height(), 0);
      } catch (const BadImage&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 100);
}

// When brk fails, glibc's malloc succeeds with mmap, but leaves ENOMEM in errno.
TEST(Jpeg, ADamagedFileIsNotTakenForLackOfMemoryWhenTheHeapCannotGrow) {
  const std::string cut = encode_jpeg(noise({160, 160, 3}), 90).substr(0, 5000);
  const size_t page = getpagesize();
  char* heap_end = static_cast<char*>(sbrk(0));
  heap_end += -reinterpret_cast<uintptr_t>(heap_end) % page;
  void* obstacle = mmap(heap_end, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::vector<std::string> ballast(1000);
  for (std::string& more : ballast) {
    EXPECT_THROW(decode_image(cut), BadImage);
    more.resize(16'000);
  }
  munmap(obstacle, page);
}

// libjpeg-turbo opens these from its release 3 on.
TEST(Jpeg, LosslessAnd12BitFilesAreRefusedFromTheHeader) {
  const std::string plain = encode_jpeg(noise({16, 16, 1}), 90);
  const size_t frame = plain.find("\xFF\xC0"), scan = plain.find("\xFF\xDA");
  std::string lossless = plain;
  lossless[frame + 1] = '\xC3';
  lossless[scan + 7] = 1;  // the predictor
  lossless[scan + 8] = 0;
  EXPECT_THAT(error_of([&] { read_header(lossless); }), HasSubstr("lossless JPEG"));
  EXPECT_THAT(error_of([&] { decode_image(lossless); }), HasSubstr("lossless JPEG"));
  std::string deep = plain;
  deep[frame + 1] = '\xC1';
  deep[frame + 4] = 12;
  EXPECT_THAT(error_of([&] { read_header(deep); }), HasSubstr("more than 8 bits"));
}

TEST(Jpeg, TooManyPixelsAreRefusedFromTheHeader) {
  std::string file = encode_jpeg(noise({8, 8, 3}), 90);
  file.replace(file.find("\xFF\xC0") + 5, 4, "\xF0\xF0\xF0\xF0");
  EXPECT_THAT(error_of([&] { read_header(file); }), HasSubstr("limit of 268 megapixels"));
}

TEST(Augmentation, EveryRecipeRendersEveryProportion) {
  Random random({2});
  for (const InputStyle style :
       {InputStyle::Own, InputStyle::Tpu, InputStyle::Official, InputStyle::Cifar10}) {
    for (const ResizeMode mode : {ResizeMode::Crop, ResizeMode::Pad, ResizeMode::Squash}) {
      const InputRecipe recipe = input_recipe(style, {19, 19}, std::nullopt, mode);
      Tensor out(recipe.preprocessing.dtype(), {19, 19, 3});
      for (const ImageShape shape : {ImageShape{1, 1}, {1, 300}, {300, 2}, {170, 233}, {33, 20, 1}}) {
        Image grey(shape);
        std::fill_n(grey.row(0), shape.values(), 200);
        const std::string file = encode_jpeg(grey, 100);
        render(file, read_header(file), training_view(shape, {}, recipe, random), recipe.preprocessing,
               out.bytes());
        // Black is padding, and anything else would be memory that is not the image's.
        for (int64_t i = 0; i < out.size(); ++i)
          ASSERT_TRUE(out.at(i) == 0 || std::abs(out.at(i) - 200) <= 1)
              << "style " << static_cast<int>(style) << ": " << out.at(i);
      }
    }
  }
}

TEST(Augmentation, TheOriginalsCropsKeepTheirAreaAndRatioAndFlipHalfTheTime) {
  Random random({3});
  for (const InputStyle style : {InputStyle::Tpu, InputStyle::Official}) {
    const InputRecipe recipe = input_recipe(style, {224, 224}, std::nullopt);
    double least_area = 1;
    int flips = 0;
    for (int draw = 0; draw < 4000; ++draw) {
      const View view = training_view({375, 500}, {}, recipe, random);
      const auto [top, left, height, width] = view.region;
      ASSERT_TRUE(top >= 0 && left >= 0 && top + height <= 375 && left + width <= 500);
      ASSERT_NEAR(static_cast<double>(width) / height, 1.04, 0.3);
      least_area = std::min(least_area, height * width / (375.0 * 500));
      flips += static_cast<int>(view.flip != View::Flip::None);
    }
    EXPECT_NEAR(least_area, 0.1025, 0.0025);  // the whole image's box raises the stated minimum to a tenth
    EXPECT_NEAR(flips, 2000, 120);
  }
}

TEST(Augmentation, OnlyTheOfficialCropFollowsABox) {
  const Box corner[] = {{0, 0, 0.2F, 0.2F}};
  const auto misses = [&](InputStyle style) {
    const InputRecipe recipe = input_recipe(style, {224, 224}, std::nullopt);
    Random random({4});
    int count = 0;
    for (int draw = 0; draw < 500; ++draw) {
      const Rect region = training_view({400, 400}, corner, recipe, random).region;
      count += static_cast<int>(region.top >= 80 || region.left >= 80);
    }
    return count;
  };
  EXPECT_EQ(misses(InputStyle::Official), 0);
  EXPECT_GT(misses(InputStyle::Tpu), 50);
}

TEST(Preprocessing, SurvivesItsStoredForm) {
  for (const Preprocessing& p :
       {tpu_preprocessing(), official_preprocessing(96), cifar10_preprocessing(),
        with_resize_mode(timm_preprocessing(224, 0.95, Filter::Bicubic), ResizeMode::Pad)})
    EXPECT_EQ(parse_preprocessing(serialize_preprocessing(p)), p);
  EXPECT_THROW(parse_preprocessing("{}"), Error);
}

TEST(Preprocessing, KeepsItsPixelRulesInItsStoredForm) {
  Preprocessing p = cifar10_preprocessing();
  for (const PixelRules& rules :
       {PixelRules(), {.range = PixelRange{-0.1, 4095}}, {false, false, PixelRange{0, 9}}}) {
    p.pixel_rules = rules;
    EXPECT_EQ(parse_preprocessing(serialize_preprocessing(p)), p);
  }
}

TEST(Formats, ANoteThatBeginsLikeNetpbmIsNoImage) {
  for (const char* note : {"P1 is the first plot", "P2 2024 results", "P3\n", "P5 7", "P6.jpg 3 4"})
    EXPECT_EQ(sniff_format(note), std::nullopt) << note;
  EXPECT_EQ(sniff_format("P5\n#" + std::string(kSniffBytes, 'x')), ImageFormat::Netpbm);
}

TEST(Formats, OnlyPicturesAreNamedAsUnread) {
  EXPECT_EQ(unread_format(std::string(128, '\0') + "DICM"), "DICOM");
  EXPECT_EQ(unread_format("<?xml version=\"1.0\"?>\n<svg>"), "SVG");
  for (const char* other :
       {"", "notes", "<?xml version=\"1.0\"?><annotation>", "<html><svg>", "P5 1 1 255 x"})
    EXPECT_EQ(unread_format(other), std::nullopt) << other;
}

}  // namespace
}  // namespace resnet
