#include "report/report.h"

#include <cmath>

#include "support/errors.h"
#include "tasks/classes/multiclass_metrics.h"

namespace resnet {
namespace {

using testing::Not;

/// Each class is right once, and once taken for the next.
Report report_of(std::vector<std::string> names) {
  const auto classes = static_cast<int>(names.size());
  MetricsAccumulator scores(classes);
  for (int label = 0; label < classes; ++label) {
    for (int answer : {label, (label + 1) % classes}) {
      std::vector<float> logits(classes);
      logits[answer] = 5;
      scores.add(logits, label, label);
    }
  }
  return {.class_names = std::move(names), .metrics = scores.result(), .picture = [](int64_t example) {
            return ExamplePicture{"photo" + std::to_string(example), "jpeg"};
          }};
}

TEST(Report, ShowsEachMistakeWithItsNameAndPicture) {
  const std::string html = render_report(report_of({"cat", "dog"}));
  EXPECT_THAT(html, HasSubstr("photo1"));
  EXPECT_THAT(html, HasSubstr("data:image/jpeg;base64,anBlZw==\""));
  EXPECT_THAT(html, HasSubstr("50.0%"));
}

TEST(Report, NamesStayText) {
  const std::string markup = "\"'><script>&\xff\n";
  Report report = report_of({markup, "dog"});
  report.title = markup;
  report.facts = {{markup, markup}};
  report.picture = [&](int64_t) { return ExamplePicture{markup, ""}; };
  const std::string html = render_report(report);
  EXPECT_THAT(html, HasSubstr(R"(&#34;&#39;&#62;&#60;script&#62;&#38;\xff\x0a)"));
  EXPECT_THAT(html, Not(HasSubstr("<script")));
  EXPECT_THAT(html, Not(HasSubstr("\xff")));
}

TEST(Report, StaysSmallWithAThousandClassesAndAMillionSteps) {
  std::vector<std::string> names(1000);
  for (size_t i = 0; i < names.size(); ++i) names[i] = "class " + std::to_string(i);
  Report report = report_of(names);
  for (int step = 0; step < 1'000'000; ++step) report.curves.train_loss.push_back({step, 1.0 / (step + 1)});
  const std::string html = render_report(report);
  EXPECT_LT(html.size(), 400'000);
  EXPECT_THAT(html, HasSubstr("Of 1000 classes"));
  EXPECT_THAT(html, HasSubstr("class 999"));
}

TEST(Report, DrawsFlatAndBrokenCurvesWithoutAnEvaluation) {
  const std::string html = render_report({.curves = {.train_loss = {{0, 0}, {1, std::nan("")}},
                                                     .train_headline = {{5, 1}},
                                                     .learning_rate = {{1, HUGE_VAL}}}});
  EXPECT_THAT(html, HasSubstr("<polyline"));
  EXPECT_THAT(html, Not(testing::ContainsRegex("[^a-z](nan|inf)[^a-z]")));
  EXPECT_THAT(html, Not(HasSubstr("Learning rate")));
  EXPECT_THAT(html, Not(HasSubstr("Confusion")));
}

}  // namespace
}  // namespace resnet
