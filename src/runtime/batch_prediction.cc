#include "runtime/batch_prediction.h"

#include <algorithm>

#include "core/error.h"
#include "core/thread_pool.h"
#include "io/file.h"

namespace resnet {

Answer answer_of(const Predictor& predictor, const Predictor::Outputs& outputs, int64_t row, int top_k) {
  try {
    const std::span<const float> logits = row_of(outputs.logits, row);
    const Decision decision = {logits, predictor.decide(logits, top_k)};
    return {decision, /*error=*/"", row_of(outputs.features, row), outputs.familiarity(row)};
  } catch (const Error& error) {
    return {.error = error.what()};
  }
}

ImageReader file_reader(const std::vector<std::string>& paths) {
  return [&paths](int64_t index) {
    try {
      return read_file(paths[index]);
    } catch (const Error& error) {
      const std::string_view message = error.what();
      const std::string prefix = paths[index] + ": ";
      fail("{}", message.starts_with(prefix) ? message.substr(prefix.size()) : message);
    }
  };
}

void predict_each(Predictor& predictor, int64_t count, const ImageReader& read, const BatchOptions& options,
                  const AnswerVisitor& visit) {
  ThreadPool pool(options.threads);
  // Every batch has one size, so that one program is compiled.
  const int64_t batch_size = std::min<int64_t>(options.batch_size, count);
  for (int64_t first = 0; first < count; first += batch_size) {
    std::vector<std::string> errors(std::min(batch_size, count - first));
    Tensor images = predictor.make_batch(batch_size);
    pool.for_each(std::ssize(errors), [&](int64_t row, int /*thread*/) {
      try {
        preprocess(read(first + row), predictor.model().preprocessing, example_bytes(images, row));
      } catch (const Error& error) {
        errors[row] = error.what();
      }
    });
    const Predictor::Outputs outputs = predictor.run(images, options.views);
    for (int64_t row = 0; row < std::ssize(errors); ++row) {
      const bool failed = !errors[row].empty();
      visit(first + row,
            failed ? Answer{.error = errors[row]} : answer_of(predictor, outputs, row, options.top_k));
    }
  }
}

}  // namespace resnet
