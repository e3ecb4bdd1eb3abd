#include "runtime/batch_prediction.h"

#include <algorithm>
#include <future>

#include "core/context.h"
#include "core/error.h"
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

ImageWriter decoding(ImageReader read, const Predictor& predictor) {
  return [read = std::move(read), &predictor](int64_t index, std::span<std::byte> row) {
    preprocess(read(index), predictor.model().preprocessing, row);
  };
}

void predict_each(Predictor& predictor, int64_t count, const ImageWriter& write, const BatchOptions& options,
                  const AnswerVisitor& visit) {
  struct Decoded {
    Tensor images;
    std::vector<std::string> errors;
  };
  const std::shared_ptr<ThreadPool> pool = predictor.decoders().borrow(count > 1 ? options.threads : 1);
  // Every batch has one size, so that one program is compiled.
  const int64_t batch_size = std::min<int64_t>(options.batch_size, count);
  const auto decode = [&, context = current_context()](int64_t first) {
    Decoded batch = {predictor.make_batch(batch_size),
                     std::vector<std::string>(std::min(batch_size, count - first))};
    pool->for_each(std::ssize(batch.errors), [&](int64_t row, int /*thread*/) {
      const ContextScope scope(context);
      try {
        write(first + row, example_bytes(batch.images, row));
      } catch (const Error& error) {
        batch.errors[row] = error.what();
      }
    });
    return batch;
  };
  // A processor's cores are as well used by turns, but an accelerator would wait for them.
  const auto when = predictor.backend().is_accelerator() ? std::launch::async : std::launch::deferred;
  std::future<Decoded> next = std::async(std::launch::deferred, decode, 0);
  for (int64_t first = 0; first < count; first += batch_size) {
    const auto [images, errors] = next.get();
    if (first + batch_size < count) next = std::async(when, decode, first + batch_size);
    const Predictor::Outputs outputs = predictor.run(images, options.views);
    for (int64_t row = 0; row < std::ssize(errors); ++row) {
      const bool failed = !errors[row].empty();
      visit(first + row,
            failed ? Answer{.error = errors[row]} : answer_of(predictor, outputs, row, options.top_k));
    }
  }
}

}  // namespace resnet
