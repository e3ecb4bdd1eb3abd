#include "runtime/batch_prediction.h"

#include <algorithm>

#include "core/error.h"
#include "core/thread_pool.h"
#include "io/file.h"

namespace resnet {
namespace {

/// Puts an Error of `work` in the answer, unless that has one already.
template <class Work>
void attempt(Answer& answer, const Work& work) {
  if (!answer.error.empty()) return;
  try {
    work();
  } catch (const Error& error) {
    answer.error = error.what();
  }
}

}  // namespace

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
                  const std::function<void(int64_t index, const Answer& answer)>& visit) {
  ThreadPool pool(options.threads);
  // Every batch has one size, so that one program is compiled.
  const int64_t batch_size = std::min<int64_t>(options.batch_size, count);
  for (int64_t first = 0; first < count; first += batch_size) {
    std::vector<Answer> answers(std::min(batch_size, count - first));
    Tensor images = predictor.make_batch(batch_size);
    pool.for_each(std::ssize(answers), [&](int64_t row, int /*thread*/) {
      attempt(answers[row], [&] {
        preprocess(read(first + row), predictor.model().preprocessing, example_bytes(images, row));
      });
    });
    const Predictor::Outputs outputs = predictor.run(images, options.views);
    for (int64_t row = 0; row < std::ssize(answers); ++row) {
      Answer& answer = answers[row];
      attempt(answer, [&] {
        answer.logits = row_of(outputs.logits, row);
        answer.ranked = predictor.decide(answer.logits, options.top_k);
        answer.features = row_of(outputs.features, row);
        answer.unknown = outputs.is_unknown(row);
      });
      visit(first + row, answer);
    }
  }
}

}  // namespace resnet
