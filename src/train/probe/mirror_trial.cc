// An image's descriptors are the sum of an even part, which its mirror image shares, and an odd part, which
// the mirror negates. Two classes that are each other's mirror image differ in the odd part alone. So
// mirroring is safe if every two classes differ in the even part, and much less in the odd. Real photos
// differ a little there too, by the light and by how the camera was held.
#include "train/probe/mirror_trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "features/whitening.h"
#include "image/transforms/rearrangement.h"
#include "train/probe/descriptors.h"
#include "train/probe/sample.h"
#include "train/probe/two_samples.h"

namespace resnet {
namespace {

// In standard errors. Any of many pairs of classes may pass the second by chance, so it is higher.
constexpr double kSureEvenDifference = 3, kSureOddDifference = 5;
constexpr double kHarmlessShareOfOdd = 0.5;

Image mirrored(const Image& image) {
  const auto values = static_cast<size_t>(image.shape().values());
  Image mirror(image.shape());
  rearrange(std::as_bytes(std::span(image.row(0), values)), image.shape(), {.flip_horizontally = true},
            std::as_writable_bytes(std::span(mirror.row(0), values)));
  return mirror;
}

struct Described {
  Descriptors image, mirror;
};

enum class Part { Even, Odd };

/// The dot products of that part of each two images' descriptors. Each kind of descriptor has an equal say.
Matrix similarities_of(const std::vector<Described>& described, Part part, ThreadPool& pool) {
  const int64_t count = std::ssize(described);
  const float sign = part == Part::Even ? 1 : -1;
  Matrix similarities(count, count, "the similarities of a sample");
  for (const auto kind : {&Descriptors::colours, &Descriptors::layout, &Descriptors::shapes}) {
    Matrix rows(count, std::ssize(described[0].image.*kind), "the descriptors of a sample");
    for (int64_t i = 0; i < count; ++i) {
      std::ranges::transform(described[i].image.*kind, described[i].mirror.*kind, rows[i].begin(),
                             [&](float own, float mirror) { return own + sign * mirror; });
    }
    centre_rows(rows);
    whiten(rows, pool);
    pool.for_each(count, [&](int64_t i, int /*thread*/) {
      for (int64_t j = 0; j < i; ++j) similarities[j][i] = similarities[i][j] += dot(rows[i], rows[j]);
    });
  }
  return similarities;
}

/// Two kinds of image that a model must tell apart, as indices into the sample.
struct Contrast {
  std::string first_name, second_name;
  std::vector<int64_t> first, second;
};

/// Both ascend.
std::vector<int64_t> without(const std::vector<int64_t>& examples, const std::vector<int64_t>& others) {
  std::vector<int64_t> rest;
  std::ranges::set_difference(examples, others, std::back_inserter(rest));
  return rest;
}

/// A common label may be on most of the sample, and a test's work grows with the square.
std::vector<int64_t> thinned(const std::vector<int64_t>& examples) {
  constexpr size_t kMostExamples = 128;
  std::vector<int64_t> some(std::min(examples.size(), kMostExamples));
  for (size_t i = 0; i < some.size(); ++i) some[i] = examples[i * examples.size() / some.size()];
  return some;
}

/// Visits each two classes that `data` trains on and, where an image may have several, each class and its
/// absence.
void for_each_contrast(const Dataset& data, const DataSplit& sample,
                       FunctionRef<void(const Contrast&)> visit) {
  const int64_t classes = std::ssize(data.class_names);
  const std::vector<int64_t> counts = class_counts(data.train, classes);
  const bool classes_overlap = sample.targets.kind() == TargetKind::ClassSet;
  std::vector<int64_t> all;
  std::vector<std::vector<int64_t>> members(classes);
  for (int64_t index = 0; index < sample.size(); ++index) {
    all.push_back(index);
    for (const int32_t label : sample.classes_of(index)) members[label].push_back(index);
  }
  const auto name = [&](int64_t label) { return fmt::format("'{}'", data.class_names[label]); };
  for (int64_t a = 0; a < classes; ++a) {
    if (counts[a] == 0) continue;
    if (classes_overlap && counts[a] < data.train.size())
      visit({name(a), "its absence", members[a], without(all, members[a])});
    for (int64_t b = a + 1; b < classes; ++b) {
      if (counts[b] == 0) continue;
      const Contrast pair = {name(a), name(b), without(members[a], members[b]),
                             without(members[b], members[a])};
      const bool one_implies_other = classes_overlap && (pair.first.empty() || pair.second.empty());
      if (!one_implies_other) visit(pair);
    }
  }
}

}  // namespace

MirrorVerdict try_mirroring(const Dataset& data, const PixelRules& rules, uint64_t seed, ThreadPool& pool) {
  if (data.train.targets.kind() == TargetKind::Numbers)
    return {false, "no trial can tell whether a mirror keeps an image's numbers"};
  const ThumbnailSample sample =
      sample_thumbnails(data.train, std::ssize(data.class_names), kDescribedShape, rules, seed, pool);
  const int64_t count = sample.split.size();
  if (count == 0) return {false, "a quick trial cannot read enough images of each class"};

  std::vector<Described> described(count);
  pool.for_each(count, [&](int64_t i, int /*thread*/) {
    const Image& thumbnail = sample.thumbnails[i];
    described[i] = {describe_thumbnail(thumbnail), describe_thumbnail(mirrored(thumbnail))};
  });
  const Matrix even = similarities_of(described, Part::Even, pool);
  const Matrix odd = similarities_of(described, Part::Odd, pool);

  std::optional<std::string> harm, doubt;
  double surest_harm = kSureOddDifference;
  for_each_contrast(data, sample.split, [&](const Contrast& contrast) {
    const auto difference = [&](const Matrix& similarities) {
      return two_sample_score(similarities, sample.split.side_keys(), thinned(contrast.first),
                              thinned(contrast.second));
    };
    const double even_difference = difference(even), odd_difference = difference(odd);
    if (odd_difference > surest_harm && odd_difference > kHarmlessShareOfOdd * even_difference) {
      surest_harm = odd_difference;
      harm = fmt::format("a mirror changes what tells {} from {}", contrast.first_name, contrast.second_name);
    }
    if (even_difference < kSureEvenDifference && !doubt)
      doubt = fmt::format("it is unclear whether a mirror changes what tells {} from {}", contrast.first_name,
                          contrast.second_name);
  });
  const std::string finding = harm.value_or(doubt.value_or("a mirror keeps the classes"));
  return {!harm && !doubt, fmt::format("in a trial on {} images, {}", count, finding)};
}

}  // namespace resnet
