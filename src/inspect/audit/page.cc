#include "inspect/audit/page.h"

#include <fmt/core.h>

#include <algorithm>

#include "data/classes.h"
#include "report/html.h"
#include "report/pictures.h"

namespace resnet {
namespace {

constexpr size_t kMostShown = 200;

class PageWriter {
 public:
  PageWriter(const Findings& findings, const std::vector<std::string>& class_names, const PixelRules& rules)
      : findings_(findings), class_names_(class_names), rules_(rules) {}

  std::string suspect(const SuspectLabel& suspect) const {
    const std::string caption =
        caption_line(fmt::format("label, {:.1f}%", 100 * suspect.probability_of_label),
                     labels_of(suspect.example)) +
        caption_line("looks like", describe_answer(suspect, class_names_)) +
        caption_line("split", name_of(findings_.splits[suspect.example]));
    return picture_figure(picture_of(suspect.example), caption);
  }

  std::string pair(const SimilarPair& pair) const {
    std::string images, caption = caption_line("similarity", fmt::format("{:.2f}", pair.cosine));
    for (const int64_t example : {pair.first, pair.second}) {
      const ExamplePicture picture = picture_of(example);
      images += image_tag(picture.jpeg);
      caption += caption_line(name_of(findings_.splits[example]), labels_of(example)) +
                 fmt::format("<small><bdi>{}</bdi></small>", escape_html(picture.name));
    }
    return fmt::format(
        R"(<figure class="double"><div class="images">{}</div><figcaption>{}</figcaption></figure>)", images,
        caption);
  }

 private:
  ExamplePicture picture_of(int64_t example) const {
    return example_picture(findings_.examples, example, rules_);
  }
  std::string labels_of(int64_t example) const {
    return describe_target(findings_.examples.targets, example, class_names_);
  }

  const Findings& findings_;
  const std::vector<std::string>& class_names_;
  const PixelRules& rules_;
};

std::string section(const char* heading, const char* advice, size_t count,
                    const std::function<std::string(size_t index)>& figure) {
  std::string figures;
  for (size_t index = 0; index < std::min(count, kMostShown); ++index) figures += figure(index);
  const std::string extent = count > kMostShown ? fmt::format(" These are the first {}.", kMostShown) : "";
  return fmt::format(R"(<h2>{}: {}</h2><p>{}{}</p><div class="gallery">{}</div>)", heading, count, advice,
                     extent, figures);
}

}  // namespace

std::string findings_page(const std::string& title, const Findings& findings,
                          const std::vector<std::string>& class_names, const PixelRules& rules) {
  const PageWriter writer(findings, class_names, rules);
  const std::string suspects = section(
      "Suspect labels",
      "The most doubtful come first. Further down, most are hard images with the right label.",
      findings.suspects.size(), [&](size_t index) { return writer.suspect(findings.suspects[index]); });
  const std::string pairs =
      section("Near-duplicates",
              "Pairs across splits come first, since they flatter a score. Keep each pair in one split.",
              findings.near_duplicates.size(),
              [&](size_t index) { return writer.pair(findings.near_duplicates[index]); });
  return html_page(title, fmt::format("<h1>{}</h1>{}{}", escape_html(title), suspects, pairs));
}

}  // namespace resnet
