#include "report/pictures.h"

#include "core/error.h"
#include "report/html.h"

namespace resnet {

ExamplePicture example_picture(const DataSplit& split, int64_t index, const PixelRules& rules, int max_side) {
  try {
    return {split.name(index), thumbnail(split, index, max_side, rules)};
  } catch (const Error&) {
    return {split.name(index), {}};
  }
}

std::string image_tag(std::string_view jpeg, const char* description) {
  if (jpeg.empty()) return {};
  // The page runs no script, so a checkbox holds whether the picture is enlarged.
  return fmt::format(R"(<label><input type="checkbox" aria-label="Enlarge"><img alt="{}" src="{}"></label>)",
                     description, jpeg_data_url(jpeg));
}

std::string caption_line(std::string_view word, std::string_view text) {
  return fmt::format("<div><i>{}</i>{}</div>", escape_html(word), clipped_name(text));
}

std::string picture_figure(const ExamplePicture& picture, const std::string& caption) {
  return fmt::format(
      R"(<figure{}><div class="images">{}{}</div><figcaption>{}<small><bdi>{}</bdi></small></figcaption></figure>)",
      picture.heat_map.empty() ? "" : R"( class="double")", image_tag(picture.jpeg),
      image_tag(picture.heat_map, "heat map"), caption, escape_html(picture.name));
}

}  // namespace resnet
